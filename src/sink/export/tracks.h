// The samples of one event, thread by thread and in time order, for formats that draw a timeline.
#pragma once

#include "profile/profile.h"

// A thread, under the last names that it had.
struct lane {
	int32_t pid, tid;
	const char *name, *process_name; // NULL for a thread that only has marks
	struct timed_sample *samples;
	size_t sample_count;
	uint32_t *marks; // into the profile's
	size_t mark_count;
};

// All readings of one gauge, in time order.
struct series {
	const struct gauge *gauge;
	char *title; // its category and name
	VEC(const struct gauge_reading *) readings;
};

struct lanes {
	VEC(struct lane); // in order of first appearance
	VEC(struct series) series;
	uint64_t first_time, last_time; // of all that is in them
	uint64_t interval;		// between the samples of a busy thread; never 0
	// If the samples have no times, they follow one another, and each lasts this many
	// nanoseconds for each unit of its weight. It is 0 otherwise.
	double time_per_weight;

	struct table table;
	struct timed_sample *samples;
	uint32_t *marks;
};

// The profile has KEEP_THREADS and KEEP_TIMELINE. `lanes` starts zeroed; free it even after a
// failure.
struct unspool_error *lanes_build(struct lanes *lanes, const struct profile *profile,
				  uint32_t counter) MUST_CHECK;
void lanes_free(struct lanes *lanes);
// How long a sample that has no time is made to last.
static inline uint64_t lanes_made_up_length(const struct lanes *lanes, uint64_t weight)
{
	return (uint64_t)((double)weight * lanes->time_per_weight + 0.5);
}
// NONE if there is none.
uint32_t lanes_find(const struct lanes *lanes, int32_t pid, int32_t tid);
