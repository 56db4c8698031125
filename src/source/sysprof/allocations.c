// Which allocations were never freed. That has to be known as each is read, so it takes a pass of
// its own, in time order.
#include "source/sysprof/reader.h"

struct block {
	uint64_t pointer;
	uint64_t number; // of its frame, among the ALLOCATION frames
	int32_t pid;
};

// The blocks that are in use.
struct heap {
	VEC(struct block) blocks;
	VEC(uint32_t) free_slots;
	struct table table;
};

static void heap_free(struct heap *heap)
{
	vec_free(&heap->blocks);
	vec_free(&heap->free_slots);
	table_free(&heap->table);
}

struct sysprof_allocation sysprof_take_allocation(struct cursor *body)
{
	struct sysprof_allocation allocation = { .pointer = take_u64(body) };
	int64_t size = (int64_t)take_u64(body);
	allocation.size = MAX(size, 0);
	allocation.tid = (int32_t)take_u32(body);
	uint16_t count = take_u16(body);
	cursor_skip(body, 2);
	allocation.chain = take_array(body, count, sizeof(uint64_t));
	return allocation;
}

static uint64_t hash_of(const struct block *block)
{
	return hash_mix(hash_u64(block->pointer), (uint32_t)block->pid);
}

static bool release(struct sysprof_reader *reader, struct heap *heap, const struct block *wanted)
{
	uint64_t hash = hash_of(wanted);
	table_for_each_match(index, &heap->table, hash) {
		const struct block *block = &heap->blocks.at[index];
		if (block->pointer != wanted->pointer || block->pid != wanted->pid)
			continue;
		reader->never_freed[block->number / 8] &= ~(1u << block->number % 8);
		table_remove(&heap->table, hash, index);
		return vec_push(&heap->free_slots, index);
	}
	return true;
}

static bool acquire(struct sysprof_reader *reader, struct heap *heap, const struct block *block)
{
	reader->never_freed[block->number / 8] |= 1u << block->number % 8;
	if (!heap->free_slots.count)
		return table_push(&heap->table, hash_of(block), &heap->blocks, *block) != NONE;
	uint32_t index = heap->free_slots.at[--heap->free_slots.count];
	heap->blocks.at[index] = *block;
	return table_add(&heap->table, hash_of(block), index);
}

bool sysprof_find_leaks(struct sysprof_reader *reader)
{
	if (!reader->allocation_count)
		return true;
	CLEANUP(heap_free) struct heap heap = { 0 };
	if (!(reader->never_freed = NEW_ARRAY(uint8_t, reader->allocation_count / 8 + 1)))
		return false;
	struct sysprof_frame frame;
	for (uint64_t offset, number = 0;
	     number < reader->allocation_count && sysprof_next_frame(reader, &frame, &offset);) {
		if (frame.type != SYSPROF_ALLOCATION)
			continue;
		struct sysprof_allocation allocation = sysprof_take_allocation(&frame.body);
		struct block block = { allocation.pointer, number++, frame.pid };
		// An address that is given out again was freed, even if the capture missed that.
		if (!release(reader, &heap, &block) ||
		    (allocation.size && allocation.pointer && !acquire(reader, &heap, &block)))
			return false;
	}
	return runs_rewind(&reader->runs);
}
