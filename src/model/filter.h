// Which samples a profile takes in.
#pragma once

#include <unspool/recording.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "model/event.h"
#include "model/evidence.h"
#include "model/patterns.h"
#include "model/wall_time.h"

struct number_range {
	int32_t first, last;
};

// An empty list lets everything through.
struct number_list {
	VEC(struct number_range);
};

struct name_list {
	VEC(const char *);
};

struct time_bound {
	uint64_t nanoseconds;
	bool is_relative; // It counts from the first sample.
};

struct filter {
	struct number_list pids, tids, cpus;
	struct name_list comms, thread_names, events, dsos;
	VEC(struct label) labels; // Those of one key are next to each other.
	struct patterns patterns;
	struct time_bound from, to;
	struct wall_range wall; // filter_set_clock() turns these into those two, for each input.
	bool only_kernel, only_user;
	bool looks_at_samples; // Without this, filter_takes_sample() takes them all.
	// Some filters pick tasks. Others look at what a sample is, and so say nothing of a mark.
	bool picks_tasks, picks_samples, picks_times;
	struct name_list renames; // Each is OLD=NEW, for an event type.
	struct arena arena;
};

// Free it even after a failure.
struct unspool_error *filter_parse(struct filter *filter, const struct unspool_open_opts *options)
	MUST_CHECK;
void filter_free(struct filter *filter);
// Puts a range of wall-clock times on the clock of the input that is read next.
void filter_set_clock(struct filter *filter, const struct recording_clock *clock,
		      struct unix_span recorded);
// Splits a list with commas, leaving out empty items and blanks around items.
bool name_list_parse(struct name_list *names, const char *list, struct arena *arena) MUST_CHECK;

// The `enum sampled_modes` that it lets through.
static inline unsigned filter_modes(const struct filter *filter)
{
	return (filter->only_kernel ? 0 : SAMPLED_USER) | (filter->only_user ? 0 : SAMPLED_KERNEL);
}

// Whether a sample's frames have a say in it.
static inline bool filter_looks_at_stacks(const struct filter *filter)
{
	return filter->dsos.count || filter->patterns.count;
}

// Cuts a wait down to its part inside the time range. False if nothing is left of it.
bool filter_cut_wait(const struct filter *filter, struct event *event, uint64_t first_time);
// Both ends are inside it.
struct time_range {
	uint64_t from, to;
};

struct time_range filter_range(const struct filter *filter, uint64_t first_time);
bool filter_takes_time(const struct filter *filter, uint64_t time, uint64_t first_time);
bool filter_takes_ids(const struct filter *filter, int32_t pid, int32_t tid);
// `detail` may be NULL.
bool filter_takes_labels(const struct filter *filter, const struct sample_detail *detail);
bool filter_takes_sample(const struct filter *filter, const struct event *event,
			 uint64_t first_time);
bool filter_takes_task(const struct filter *filter, const char *comm, const char *thread_name);
bool filter_takes_event_type(const struct filter *filter, const char *name);
// Whether the event was asked for by its PMU, as in "cpu_core/cycles/".
bool filter_names_pmu_of(const struct filter *filter, const char *name);
bool filter_takes_module(const struct filter *filter, const char *path);
