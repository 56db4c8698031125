#include "base/table.h"

#include "base/memory.h"

#define FIRST_CAPACITY 32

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
	// A cluster that wraps around has to be moved from its start, to keep its order.
	size_t start = 0;
	while (start < old_capacity && old[start].index_plus_one)
		start++;
	for (size_t i = start; i < start + old_capacity; i++)
		if (old[i & (old_capacity - 1)].index_plus_one)
			place(table, old[i & (old_capacity - 1)]);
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
