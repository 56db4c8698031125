// A sample that outlives the event that it came in.
#pragma once

#include "base/arena.h"
#include "model/event.h"

// A zeroed one is empty. Free its `bytes`.
struct held_sample {
	struct sample sample; // It points into the rest.
	VEC(uint8_t) bytes;
};

// Both leave out the raw bytes, and return false if memory ran out.
bool held_sample_set(struct held_sample *held, const struct sample *sample) MUST_CHECK;
// Has the sample point to copies in the arena.
bool sample_move(struct sample *sample, struct arena *arena) MUST_CHECK;
