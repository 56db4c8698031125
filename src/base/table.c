#include "base/table.h"

#include "base/memory.h"

#define FIRST_CAPACITY 32

uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *at = data;
	uint64_t hash = hash_u64(size), word;
	for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = hash_mix(hash, word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return hash_mix(hash, word);
}

static void place(struct table *table, struct table_slot slot)
{
	uint32_t position = slot.hash & table->mask;
	while (table->slots[position].index_plus_one)
		position = (position + 1) & table->mask;
	table->slots[position] = slot;
}

static bool enlarge(struct table *table)
{
	size_t old_capacity = table->slots ? (size_t)table->mask + 1 : 0;
	size_t capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
	struct table_slot *old = table->slots;
	struct table_slot *slots = memory_alloc(capacity * sizeof *slots);
	if (!slots)
		return false;
	// Writing the zeros faults each fresh page once; probing untouched ones would do it twice.
	explicit_bzero(slots, capacity * sizeof *slots);
	table->slots = slots;
	table->mask = capacity - 1;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].index_plus_one)
			place(table, old[i]);
	free(old);
	return true;
}

bool table_add(struct table *table, uint64_t hash, size_t index)
{
	if (index >= NONE / 4) { // keeps the capacity within 32 bits
		memory_note_failure();
		return false;
	}
	if (table->count >= table->mask / 8 * 5 && !enlarge(table))
		return false;
	place(table, (struct table_slot){ .hash = hash, .index_plus_one = index + 1 });
	table->count++;
	return true;
}

// Moves later slots of the same cluster back, so that no probe stops early at the hole.
static void close_hole(struct table *table, uint32_t hole)
{
	uint32_t mask = table->mask;
	for (uint32_t at = (hole + 1) & mask; table->slots[at].index_plus_one;
	     at = (at + 1) & mask) {
		if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
			table->slots[hole] = table->slots[at];
			hole = at;
		}
	}
	table->slots[hole] = (struct table_slot){ 0 };
}

void table_remove(struct table *table, uint64_t hash, uint32_t index)
{
	table_for_each_match(found, table, hash) {
		if (found == index) {
			close_hole(table, (found_position - 1) & table->mask);
			table->count--;
			return;
		}
	}
}

void table_free(struct table *table)
{
	free(table->slots);
	*table = (struct table){ 0 };
}
