#include "input/runs.h"

#include "base/file.h"
#include "base/sorted.h"

void runs_drop_pages(struct runs *runs)
{
	file_drop_pages(runs->file);
	runs->touched = 0;
}

bool runs_rewind(struct runs *runs)
{
	runs->started = runs->heap.count = 0;
	return vec_sort_by_key(&runs->all);
}

void runs_free(struct runs *runs)
{
	vec_free(&runs->all);
	vec_free(&runs->heap);
}

// One number, which compares without a branch.
static inline unsigned __int128 place_of(uint64_t time, uint64_t offset)
{
	return (unsigned __int128)time << 64 | offset;
}

static inline bool comes_first(const struct run *a, const struct run *b)
{
	return place_of(a->time, a->offset) < place_of(b->time, b->offset);
}

void runs_start_due(struct runs *runs)
{
	while (runs->started < runs->all.count) {
		struct run run = runs->all.at[runs->started];
		if ((runs->heap.count && run.time > runs->heap.at[0].time) ||
		    !vec_reserve(&runs->heap, 1))
			return;
		runs->started++;
		size_t at = runs->heap.count++;
		for (; at && comes_first(&run, &runs->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
			runs->heap.at[at] = runs->heap.at[(at - 1) / 2];
		runs->heap.at[at] = run;
	}
}

void runs_replace_first(struct runs *runs, uint64_t time, uint64_t offset, uint64_t end)
{
	struct run *heap = runs->heap.at;
	size_t count = runs->heap.count, at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && comes_first(&heap[child + 1], &heap[child]);
		if (place_of(heap[child].time, heap[child].offset) > place_of(time, offset))
			break;
		heap[at] = heap[child];
	}
	heap[at] = (struct run){ time, offset, end };
}
