#include "source/merge/heap.h"

// One number, which compares without a branch.
static inline unsigned __int128 place_of(uint64_t time, uint64_t offset)
{
	return (unsigned __int128)time << 64 | offset;
}

static inline bool comes_first(const struct run *a, const struct run *b)
{
	return place_of(a->time, a->offset) < place_of(b->time, b->offset);
}

bool run_heap_push(struct run_heap *heap, struct run run)
{
	if (!vec_reserve(heap, 1))
		return false;
	size_t at = heap->count++;
	for (; at && comes_first(&run, &heap->at[(at - 1) / 2]); at = (at - 1) / 2)
		heap->at[at] = heap->at[(at - 1) / 2];
	heap->at[at] = run;
	return true;
}

void run_heap_replace_first(struct run_heap *heap, uint64_t time, uint64_t offset, uint64_t end)
{
	struct run *runs = heap->at;
	size_t count = heap->count, at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && comes_first(&runs[child + 1], &runs[child]);
		if (place_of(runs[child].time, runs[child].offset) > place_of(time, offset))
			break;
		runs[at] = runs[child];
	}
	runs[at] = (struct run){ time, offset, .end = end };
}
