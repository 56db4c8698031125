#include "binary/symbols.h"

#include "base/sorted.h"

// Of the names of aliases that one look-up reads. They may all share one huge string.
#define MAX_ALIAS_BYTES MIB

bool symbols_add(struct symbols *symbols, struct symbol symbol)
{
	bool is_new_file =
		symbol.file && (!symbols->files.count || *vec_last(&symbols->files) != symbol.file);
	if (is_new_file && !vec_push(&symbols->files, symbol.file))
		return false;
	struct symbol_name name = { symbol.name, symbol.flags,
				    symbol.file ? symbols->files.count : 0 };
	return vec_push(&symbols->names, name) &&
	       ranges_add(&symbols->ranges, symbol.start, symbol.end, symbols->names.count - 1);
}

struct symbol symbols_at(const struct symbols *symbols, const struct range *range)
{
	struct symbol_name name = symbols->names.at[range->value];
	return (struct symbol){ name.name, range->start, range->end, name.flags,
				name.file_plus_one ? symbols->files.at[name.file_plus_one - 1]
						   : NULL };
}

static bool is_unsized(const struct symbols *symbols, const struct range *range)
{
	return symbols->names.at[range->value].flags & SYMBOL_UNSIZED;
}

// An unsized symbol reaches to the next one, unless it is an alias of a sized one or a label in it.
static void bound_unsized(struct symbols *symbols)
{
	struct range *ranges = symbols->ranges.at;
	size_t count = symbols->ranges.count, kept = 0;
	uint64_t covered_to = 0;
	for (size_t first = 0, next; first < count; first = next) {
		uint64_t start = ranges[first].start, sized_end = 0;
		for (next = first; next < count && ranges[next].start == start; next++)
			if (!is_unsized(symbols, &ranges[next]))
				sized_end = MAX(sized_end, ranges[next].end);
		uint64_t bound = sized_end	? sized_end
				 : next < count ? ranges[next].start
						: UINT64_MAX;
		for (size_t i = first; i < next; i++) {
			struct range range = ranges[i];
			if (is_unsized(symbols, &range) && start < covered_to)
				continue;
			if (is_unsized(symbols, &range))
				range.end = MIN(range.end, bound);
			ranges[kept++] = range;
		}
		covered_to = MAX(covered_to, sized_end);
	}
	symbols->ranges.count = kept;
}

void symbols_finish(struct symbols *symbols)
{
	if (!vec_sort_by_key(&symbols->ranges))
		symbols->ranges.count = 0;
	bound_unsized(symbols);
	ranges_finish(&symbols->ranges);
}

// "name@VERSION" is an old version; the current one is "name@@VERSION".
static bool is_old_version(const struct symbol *symbol)
{
	const char *at = strchr(symbol->name, '@');
	return symbol->flags & SYMBOL_OLD_VERSION ||
	       (at && at[1] != '@' && !same_string(at, "@plt"));
}

// Lower is better.
static uint64_t alias_penalty(const struct symbol *symbol)
{
	const char *name = symbol->name;
	size_t length = strcspn(name, "@");
	size_t underscores = starts_with(name, "_Z") ? 0 : strspn(name, "_");
	const uint16_t faults[] = {
		// in falling order of importance
		!!(symbol->flags & SYMBOL_UNSIZED),
		!(symbol->flags & SYMBOL_INDIRECT), // the function's name, not its resolver's
		starts_with(name, "__GI_"),
		!!(symbol->flags & SYMBOL_LOCAL),
		is_old_version(symbol),
		MIN(underscores, 7),
		length > 2 && starts_with(name + length - 2, "64"), // the large-file twin
		!!(symbol->flags & SYMBOL_WEAK),
	};
	uint64_t penalty = 0;
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		penalty = penalty << 3 | faults[i];
	return penalty << 32 | (uint32_t)length;
}

int symbol_compare_aliases(const struct symbol *a, const struct symbol *b)
{
	uint64_t penalty_a = alias_penalty(a), penalty_b = alias_penalty(b);
	return penalty_a != penalty_b ? COMPARE(penalty_a, penalty_b) : strcmp(a->name, b->name);
}

bool symbols_find(const struct symbols *symbols, uint64_t address, struct symbol *found)
{
	return symbols_find_near(symbols, address, &(uint32_t){ NONE }, found);
}

bool symbols_find_near(const struct symbols *symbols, uint64_t address, uint32_t *hint,
		       struct symbol *found)
{
	const struct range *range = ranges_find_near(&symbols->ranges, address, hint);
	if (!range)
		return false;
	*found = symbols_at(symbols, range);
	size_t room = MAX_ALIAS_BYTES;
	while ((range = ranges_find_next(&symbols->ranges, range, address)) &&
	       range->start == found->start) {
		struct symbol alias = symbols_at(symbols, range);
		size_t size = strnlen(alias.name, room) + strnlen(found->name, room);
		if (size >= room)
			break;
		room -= size;
		if (symbol_compare_aliases(&alias, found) < 0)
			*found = alias;
		found->flags |= SYMBOL_SHARED;
	}
	return true;
}

void symbols_free(struct symbols *symbols)
{
	vec_free(&symbols->ranges);
	vec_free(&symbols->names);
	vec_free(&symbols->files);
	arena_free(&symbols->arena);
}
