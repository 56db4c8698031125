// How a recording's times relate to the time of day.
#pragma once

#include "base/arena.h"

// From `time` on the offset is another, because the clock was set or the machine was suspended.
struct clock_step {
	uint64_t time;
	int64_t unix_offset;
};

// A zeroed one says that nothing is known. All of these are in nanoseconds.
struct recording_clock {
	bool has_unix_offset;
	int64_t unix_offset; // A time of the recording plus this is the time since 1970.
	// A profile of sums has no time for each sample, and may say what it covers as a whole.
	uint64_t start, duration;
	struct clock_step *steps; // They are in time order.
	size_t step_count;
};

// Both ends are nanoseconds since 1970, and belong to it.
struct unix_span {
	uint64_t first, last;
};

// The clock of a recording in which `time` was at `unix_time`.
static inline struct recording_clock clock_through(uint64_t time, uint64_t unix_time)
{
	return (struct recording_clock){ unix_time > 0, (int64_t)(unix_time - time) };
}

// The step has to be later than those before it. False if memory ran out.
bool clock_add_step(struct recording_clock *clock, struct clock_step step, struct arena *arena)
	MUST_CHECK;
int64_t clock_offset_at(const struct recording_clock *clock, uint64_t time);
// A sample that has no time gets the start of its profile. Gives 0 if the time is unknown.
uint64_t clock_unix_time(const struct recording_clock *clock, uint64_t time);
// Finds the first and the last of the recording's times at which the clock was inside the span.
// `*from` is later than `*to` if it never was.
void clock_times_of(const struct recording_clock *clock, struct unix_span span, uint64_t *from,
		    uint64_t *to);
