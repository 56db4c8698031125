// The heap that merges sorted runs of records. The run whose next record is the earliest is
// `at[0]`. A zeroed one is empty.
#pragma once

#include "base/vec.h"

struct run {
	uint64_t time;	 // of its next record
	uint64_t offset; // how far into the input it is, which keeps that order among equal times
	union {		 // for the owner of the heap
		uint64_t end;
		void *state;
	};
};

struct run_heap {
	VEC(struct run);
};

// False if memory ran out.
bool run_heap_push(struct run_heap *heap, struct run run) MUST_CHECK;
// The run comes in pieces so that it stays in registers.
void run_heap_replace_first(struct run_heap *heap, uint64_t time, uint64_t offset, uint64_t end);

// Says that the first run has moved on to another record.
static inline void run_heap_advance_first(struct run_heap *heap, uint64_t time, uint64_t offset)
{
	run_heap_replace_first(heap, time, offset, heap->at[0].end);
}

static inline void run_heap_remove_first(struct run_heap *heap)
{
	const struct run *last = &heap->at[--heap->count];
	run_heap_replace_first(heap, last->time, last->offset, last->end);
}
