#include "base/sorted.h"

#include "base/memory.h"

// Up to this many items, moving them one by one costs less than a pass over all digits.
#define MAX_INSERTED 48
#define CACHED_BYTES (4 * MIB)
#define DIGITS 256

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

// Puts the items in the order of the eight bits at `shift`. `ends` gets where each digit's items
// end.
static void distribute(const char *from, char *to, size_t count, size_t item_size, unsigned shift,
		       size_t ends[DIGITS])
{
	memset(ends, 0, DIGITS * sizeof *ends);
	for (size_t i = 0; i < count; i++)
		ends[key_of(from, i, item_size) >> shift & 0xff]++;
	for (size_t digit = 0, start = 0; digit < DIGITS; digit++) {
		start += ends[digit];
		ends[digit] = start - ends[digit];
	}
	for (size_t i = 0; i < count; i++)
		copy_item(to + ends[key_of(from, i, item_size) >> shift & 0xff]++ * item_size,
			  from + i * item_size, item_size);
}

static void sort_from_low_bits(char *items, char *spare, size_t count, size_t item_size,
			       uint64_t bits)
{
	size_t ends[DIGITS];
	char *from = items, *to = spare;
	while (bits) {
		unsigned shift = __builtin_ctzll(bits);
		bits &= ~(UINT64_C(0xff) << shift);
		distribute(from, to, count, item_size, shift, ends);
		char *filled = to;
		to = from;
		from = filled;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
}

// What is too large for the cache is first split by its highest bits, so that just one pass goes
// over all of it.
static void sort_bits(char *items, char *spare, size_t count, size_t item_size, uint64_t bits)
{
	if (count <= MAX_INSERTED)
		return insert_each(items, count, item_size, spare);
	if (count * item_size <= CACHED_BYTES || bits >> __builtin_ctzll(bits) <= UINT16_MAX)
		return sort_from_low_bits(items, spare, count, item_size, bits);
	size_t ends[DIGITS];
	distribute(items, spare, count, item_size, 56 - __builtin_clzll(bits), ends);
	for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++]) {
		char *part = spare + start * item_size, *home = items + start * item_size;
		size_t part_count = ends[digit] - start;
		if ((bits = bits_to_sort(part, part_count, item_size)))
			sort_bits(part, home, part_count, item_size, bits);
		memcpy(home, part, part_count * item_size);
	}
}

bool sort_by_key(void *items, size_t count, size_t item_size)
{
	uint64_t bits = bits_to_sort(items, count, item_size);
	if (!bits)
		return true;
	AUTO_FREE char *spare = memory_alloc(count * item_size);
	if (spare)
		sort_bits(items, spare, count, item_size, bits);
	return spare;
}
