// Counts the work of the calling thread that the size of an input says nothing about, for whoever
// keeps a budget. A step is about as much as handling one frame.
#pragma once

#include "base/util.h"

extern _Thread_local uint64_t work_steps __attribute__((visibility("hidden")));

static inline void work_add(uint64_t steps)
{
	work_steps += steps;
}

// The steps since the last call.
static inline uint64_t work_take(void)
{
	uint64_t steps = work_steps;
	work_steps = 0;
	return steps;
}
