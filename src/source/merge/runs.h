// Puts the records of a mapped file in time order, for formats that give no bound on the disorder.
//
// Recorders write one buffer after another, so a file is a series of runs that are each in order. A
// first pass notes where the runs are, and a heap of those that overlap in time then merges the
// records where they lie. Records of the same time keep the file's order. Both passes give back the
// file's pages as they go.
#pragma once

#include "base/cursor.h"
#include "source/merge/heap.h"

// Set `file`, and zero the rest.
struct runs {
	struct bytes file;
	VEC(struct run) all;
	uint64_t last_time; // that was noted
	size_t started;	    // how many of `all` the merge has reached
	struct run_heap heap;
	uint64_t touched; // bytes since pages were last given back
};

// Past this many bytes of records, the pages that were read are given back.
#define RUNS_RESIDENT_BYTES (32 * MIB)

void runs_drop_pages(struct runs *runs);

static inline void runs_touch(struct runs *runs, size_t size)
{
	runs->touched += size;
	if (unlikely(runs->touched > RUNS_RESIDENT_BYTES))
		runs_drop_pages(runs);
}

// Where one record starts is known only from the one before, so both passes wait on memory unless
// they ask ahead.
static inline void runs_prefetch(const struct runs *runs, uint64_t offset)
{
	const uint8_t *at = runs->file.at + MIN(offset, runs->file.size);
	for (uintptr_t line = 0; line < 3; line++) // a usual record's worth
		__builtin_prefetch((const void *)((uintptr_t)at + 64 * line));
}

// The first pass: takes each record that is to be merged, in file order. False if memory ran out.
static inline bool runs_note(struct runs *runs, uint64_t time, uint64_t offset, size_t size)
{
	bool goes_on =
		runs->all.count && vec_last(&runs->all)->end == offset && time >= runs->last_time;
	runs->last_time = time;
	runs_prefetch(runs, offset + 6 * KIB);
	runs_touch(runs, size);
	if (unlikely(!goes_on))
		return vec_push(&runs->all, (struct run){ time, offset, .end = offset + size });
	vec_last(&runs->all)->end += size;
	return true;
}

// Starts the merge, or starts it again. False if memory ran out.
bool runs_rewind(struct runs *runs) MUST_CHECK;
void runs_free(struct runs *runs);

void runs_start_due(struct runs *runs);

static inline bool runs_next_is_due(const struct runs *runs)
{
	return runs->started < runs->all.count &&
	       (!runs->heap.count || runs->all.at[runs->started].time <= runs->heap.at[0].time);
}

// The run whose next record is the earliest; NULL at the end. Follow it with runs_step().
static inline const struct run *runs_first(struct runs *runs)
{
	if (unlikely(runs_next_is_due(runs)))
		runs_start_due(runs);
	return runs->heap.count ? runs->heap.at : NULL;
}

// Steps over the earliest record. `next_time` is of the one after it, if its run has one.
static inline void runs_step(struct runs *runs, size_t size, uint64_t next_time)
{
	const struct run *run = runs->heap.at;
	uint64_t offset = run->offset + size;
	if (likely(offset < run->end)) {
		runs_prefetch(runs, offset + 256);
		run_heap_advance_first(&runs->heap, next_time, offset);
	} else {
		run_heap_remove_first(&runs->heap);
	}
	runs_touch(runs, size);
}
