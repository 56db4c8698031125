#include "base/ranges.h"

#include "base/limits.h"
#include "base/sorted.h"

void ranges_finish(struct ranges *ranges)
{
	if (!vec_sort_by_key(ranges))
		ranges->count = 0;
	size_t depth = 0;
	for (size_t i = 1; i < ranges->count; i++) {
		uint32_t earlier = i - 1;
		for (depth++; earlier != NONE && ranges->at[earlier].end <= ranges->at[i].start;
		     depth--)
			earlier = ranges->at[earlier].earlier;
		// A look-up walks this chain, so a heap of overlapping ranges must not lengthen it.
		if (depth > LIMIT_NESTING && earlier != NONE) {
			earlier = ranges->at[earlier].earlier;
			depth--;
		}
		ranges->at[i].earlier = earlier;
	}
}

static const struct range *first_containing(const struct ranges *ranges, uint32_t index,
					    uint64_t address)
{
	while (index != NONE && ranges->at[index].end <= address)
		index = ranges->at[index].earlier;
	return index == NONE ? NULL : &ranges->at[index];
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address)
{
	return first_containing(ranges, (uint32_t)vec_count_up_to(ranges, address) - 1, address);
}

const struct range *ranges_find_near(const struct ranges *ranges, uint64_t address, uint32_t *hint)
{
	size_t last = *hint;
	if (last >= ranges->count || ranges->at[last].start > address ||
	    (last + 1 < ranges->count && ranges->at[last + 1].start <= address))
		*hint = (uint32_t)vec_count_up_to(ranges, address) - 1;
	return first_containing(ranges, *hint, address);
}

const struct range *ranges_find_next(const struct ranges *ranges, const struct range *found,
				     uint64_t address)
{
	return first_containing(ranges, found->earlier, address);
}
