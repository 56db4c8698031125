// Sorting and searching arrays of structs whose first member is a uint64_t key, such as an address.
#pragma once

#include "base/util.h"

// Stable and linear. False if memory ran out.
bool sort_by_key(void *items, size_t count, size_t item_size) MUST_CHECK;

static inline uint64_t key_of(const void *items, size_t index, size_t item_size)
{
	uint64_t key;
	memcpy(&key, (const char *)items + index * item_size, sizeof key);
	return key;
}

// How many items have a key of at most `key`. The last of them is the one that may contain it.
static inline size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
	size_t low = 0;
	for (; count > 1; count -= count / 2) {
		// Either of these is the next to be looked at.
		__builtin_prefetch((const char *)items + (low + count / 4) * item_size);
		__builtin_prefetch((const char *)items + (low + count / 2 + count / 4) * item_size);
		low = key_of(items, low + count / 2, item_size) <= key ? low + count / 2 : low;
	}
	return low + (count && key_of(items, low, item_size) <= key);
}

#define vec_sort_by_key(vec) sort_by_key((vec)->at, (vec)->count, sizeof *(vec)->at)
#define vec_count_up_to(vec, key) count_up_to((vec)->at, (vec)->count, sizeof *(vec)->at, key)
