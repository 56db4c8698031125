// A quick pass over a recording that unwinds and names nothing.
#pragma once

#include "profile/profile.h"

struct summary {
	struct system *system;		// as it was at the end
	uint64_t first_time, last_time; // of the samples; 0 if they have none
	uint64_t processes, threads;	// that have samples
	uint64_t marks, trace_bytes;
};

// Reads all of `input`, one of the profile's. The process `kept_pid` stays in the system even if it
// exits. Free the summary even after a failure.
struct unspool_error *summary_read(struct summary *summary, struct profile *profile,
				   struct input *input, int32_t kept_pid) MUST_CHECK;
void summary_free(struct summary *summary);
