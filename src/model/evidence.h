// What limits the trust that a recording deserves: samples that it lacks, and what it never saw.
#pragma once

#include "base/vec.h"

// The sides of the program that an event sampled. Zero means that the recording does not say.
enum sampled_modes {
	SAMPLED_USER = 1 << 0,
	SAMPLED_KERNEL = 1 << 1,
};

// The kernel pauses an event that interrupts too often, and takes no samples of it meanwhile.
struct throttling {
	uint64_t pauses, nanoseconds;
	uint64_t missed_samples; // This is an estimate, from the event's rate before each pause.
};

struct damage {
	uint64_t places;
	uint64_t skipped_bytes; // These could have held samples, and were not read.
	uint64_t of_bytes;	// So many were read. Zero means all that the input has.
	bool is_unmeasured; // More may be missing than `skipped_bytes`, and nothing says how much.
};
