// How long each block of the heap was live, so that the page can show the heap at any time. A block
// ends just when it does for src/transform/leaks.c, so `--event leaked --time` gives the same.
#pragma once

#include "model/input.h"
#include "profile/profile.h"

#define NEVER UINT64_MAX

struct lifetime {
	uint64_t start; // This comes first, since lifetimes are sorted by it.
	uint64_t end, address, count;
	uint32_t heap;
	int32_t tid;
};

// A process has a new heap each time that it starts a program.
struct heap_lifetime {
	int32_t machine, pid;
	uint64_t end;
};

// A zeroed one is ready.
struct lifetimes {
	VEC(struct lifetime);
	VEC(struct heap_lifetime) heaps;
	struct table heap_table, block_table; // These have only what has not ended.
	uint64_t last_change;		      // From then on, what is live is what leaked.
};

// Takes every event, whatever the filters say. False if memory ran out.
bool lifetimes_note(struct lifetimes *lifetimes, const struct input *input,
		    const struct event *event) MUST_CHECK;
// The lifetime of a sample of the timeline that is an allocation, or NULL. Ask in time order, after
// the input's end; `*next` starts as 0.
const struct lifetime *lifetimes_find(const struct lifetimes *lifetimes, size_t *next,
				      uint64_t time, int32_t tid);
void lifetimes_free(struct lifetimes *lifetimes);
