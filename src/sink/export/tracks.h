// The samples of one event, thread by thread and in time order, for formats that draw a timeline.
#pragma once

#include "profile/profile.h"

// A thread, under the last names that it had.
struct track {
	int32_t pid, tid;
	const char *name, *process_name; // NULL for a thread that only has marks
	struct timed_sample *samples;
	size_t sample_count;
	uint32_t *marks; // into the profile's
	size_t mark_count;
};

// All readings of one counter, in time order.
struct series {
	const struct counter *counter;
	char *title; // its category and name
	VEC(const struct counter_reading *) readings;
};

struct tracks {
	VEC(struct track); // in order of first appearance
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

// The profile has NEED_THREADS and NEED_TIMELINE. `tracks` starts zeroed; free it even after a
// failure.
struct unspool_error *tracks_build(struct tracks *tracks, const struct profile *profile,
				   uint32_t event_type, const struct notifier *notifier) MUST_CHECK;
void tracks_free(struct tracks *tracks);
// How long a sample that has no time is made to last.
static inline uint64_t tracks_made_up_length(const struct tracks *tracks, uint64_t weight)
{
	return (uint64_t)((double)weight * tracks->time_per_weight + 0.5);
}
// NONE if there is none.
uint32_t tracks_find(const struct tracks *tracks, int32_t pid, int32_t tid);
