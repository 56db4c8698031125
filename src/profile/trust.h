// How far a recording can be trusted to hold all of the run: what its recorder lost, what the
// kernel held back, and what damage took away.
#pragma once

#include "model/input.h"

// A zeroed one is of no recording.
struct trust {
	uint64_t samples; // These were recorded and read, whatever the filters say.
	uint64_t lost;
	struct throttling throttling;
	bool is_damaged;
	double damaged_samples; // This is an estimate, and infinite if nothing says how many.
	const char *blind_spot; // This is the first, or NULL.
};

struct trust trust_of_input(const struct input *input);
void trust_add(struct trust *sum, const struct trust *more);

// The part that `missing` samples are of those that should have been there. Not a number if their
// count is unknown.
double trust_percent(const struct trust *trust, double missing);

// "user and kernel", "user only" or "kernel only"; NULL if the recording does not say.
const char *modes_text(unsigned modes);

static inline void throttling_add(struct throttling *sum, const struct throttling *more)
{
	sum->pauses = saturating_add(sum->pauses, more->pauses);
	sum->nanoseconds = saturating_add(sum->nanoseconds, more->nanoseconds);
	sum->missed_samples = saturating_add(sum->missed_samples, more->missed_samples);
}
