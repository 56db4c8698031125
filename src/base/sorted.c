#include "base/sorted.h"

#include "base/memory.h"

// Up to this many items, moving them one by one costs less than a pass over all digits.
#define MAX_INSERTED 48

// The key bits that are not the same in all items; 0 if the items are in order already.
static uint64_t bits_to_sort(const void *items, size_t count, size_t item_size)
{
	uint64_t varying = 0;
	bool in_order = true;
	for (size_t i = 1; i < count; i++) {
		uint64_t before = key_of(items, i - 1, item_size),
			 key = key_of(items, i, item_size);
		varying |= before ^ key;
		in_order &= before <= key;
	}
	return in_order ? 0 : varying;
}

// The key makes every item a whole number of words, which copy without a call.
static inline void copy_item(char *to, const char *from, size_t item_size)
{
	for (size_t at = 0; at < item_size; at += sizeof(uint64_t))
		memcpy(to + at, from + at, sizeof(uint64_t));
}

static void insert_each(char *items, size_t count, size_t item_size, char *spare)
{
	for (size_t i = 1; i < count; i++) {
		uint64_t key = key_of(items, i, item_size);
		size_t place = i;
		copy_item(spare, items + i * item_size, item_size);
		for (; place && key_of(items, place - 1, item_size) > key; place--)
			copy_item(items + place * item_size, items + (place - 1) * item_size,
				  item_size);
		copy_item(items + place * item_size, spare, item_size);
	}
}

static void distribute(const char *from, char *to, size_t count, size_t item_size, unsigned shift)
{
	size_t next[256] = { 0 };
	for (size_t i = 0; i < count; i++)
		next[key_of(from, i, item_size) >> shift & 0xff]++;
	for (size_t digit = 0, start = 0; digit < ARRAY_SIZE(next); digit++) {
		start += next[digit];
		next[digit] = start - next[digit];
	}
	for (size_t i = 0; i < count; i++)
		copy_item(to + next[key_of(from, i, item_size) >> shift & 0xff]++ * item_size,
			  from + i * item_size, item_size);
}

bool sort_by_key(void *items, size_t count, size_t item_size)
{
	uint64_t bits = bits_to_sort(items, count, item_size);
	if (!bits)
		return true;
	AUTO_FREE char *spare = memory_alloc(count * item_size);
	if (!spare)
		return false;
	if (count <= MAX_INSERTED) {
		insert_each(items, count, item_size, spare);
		return true;
	}
	char *from = items, *to = spare;
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(bits >> shift & 0xff))
			continue;
		distribute(from, to, count, item_size, shift);
		char *filled = to;
		to = from;
		from = filled;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
	return true;
}
