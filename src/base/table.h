// The one hash table. It maps hashes to indexes into an array that the caller owns, and leaves the
// comparing of keys to the caller:
//
//	table_for_each_match(index, &table, hash)
//		if (items[index].key == key)
//			return index;
//
// Indexes under one hash come in the order in which they were added. A zeroed table is empty.
#pragma once

#include "base/hash.h"

struct table_slot {
	uint32_t hash;
	uint32_t index_plus_one; // 0 marks a free slot
};

struct table {
	struct table_slot *slots;
	uint32_t mask, count;
};

// The next index stored under `hash`, or NONE. `*position` starts as the hash.
static inline uint32_t table_next_match(const struct table *table, uint32_t hash,
					uint32_t *position)
{
	if (unlikely(!table->slots))
		return NONE;
	for (;;) {
		struct table_slot slot = table->slots[(*position)++ & table->mask];
		if (!slot.index_plus_one || slot.hash == hash)
			return slot.index_plus_one - 1;
	}
}

#define table_for_each_match(index, table, hash)                  \
	for (uint32_t index, index##_position = (uint32_t)(hash); \
	     (index = table_next_match(table, (uint32_t)(hash), &index##_position)) != NONE;)

// Hides the cache miss of a look-up that is soon to come.
static inline void table_prefetch(const struct table *table, uint64_t hash)
{
	if (table->slots)
		__builtin_prefetch(&table->slots[hash & table->mask]);
}

// False if memory ran out.
bool table_add(struct table *table, uint64_t hash, size_t index) MUST_CHECK;
void table_remove(struct table *table, uint64_t hash, uint32_t index);
void table_free(struct table *table);

// Appends an item to `vec` and files it under `hash`. Its index, or NONE if memory ran out.
#define table_push(table, hash, vec, ...)                                              \
	(vec_reserve(vec, 1) && table_add(table, hash, (vec)->count)                   \
		 ? ((vec)->at[(vec)->count] = (__VA_ARGS__), (uint32_t)(vec)->count++) \
		 : NONE)
