// How a recording's times relate to the time of day.
#pragma once

#include "base/util.h"

// A zeroed one says that nothing is known. All of these are in nanoseconds.
struct recording_clock {
	bool has_unix_offset;
	int64_t unix_offset; // A time of the recording plus this is the time since 1970.
	// A profile of sums has no time for each sample, and may say what it covers as a whole.
	uint64_t start, duration;
};

// The clock of a recording in which `time` was at `unix_time`.
static inline struct recording_clock clock_through(uint64_t time, uint64_t unix_time)
{
	return (struct recording_clock){ unix_time > 0, (int64_t)(unix_time - time) };
}

// A sample that has no time gets the start of its profile. Gives 0 if the time is unknown.
static inline uint64_t clock_unix_time(const struct recording_clock *clock, uint64_t time)
{
	time = time ? time : clock->start;
	uint64_t unix_time = time + clock->unix_offset;
	return clock->has_unix_offset && time && unix_time <= INT64_MAX ? unix_time : 0;
}
