// A profile is what is left of one or more recordings once their stacks are unwound, added up and
// named. It is plain data. The engine fills one and seals it, and every output is written from a
// sealed one.
#pragma once

#include "base/decimal.h"
#include "profile/names.h"
#include "profile/trust.h"

// The weights of the samples whose frames were matched with --focus, --ignore or --hide.
struct matched_samples {
	double all, taken;
	double doubtful; // With the callers or names that these lack, they might have gone the
			 // other way.
};

// Event types of merged recordings are one if they have the same name.
struct profile_event_type {
	const char *name;
	const char *noun; // This is what one of its `samples` is, as in "sample" or "instruction".
	enum weight_unit unit;
	bool has_stacks, is_per_cpu;
	bool is_filtered_out, is_derived;
	uint64_t samples, weight; // These add up what the filters let through.
	// Without counts, each sum of samples is the same as its sum of weights.
	bool has_no_counts;
	int exponent;  // A weight of 1 stands for ten to this power.
	uint8_t modes; // These are the `enum sampled_modes` that all of its inputs sampled.
	struct throttling throttling;
	uint64_t sampling_bytes; // This is the largest among its inputs.
	struct matched_samples matched;
};

static inline struct decimal event_type_amount(const struct profile_event_type *event_type,
					       uint64_t weight)
{
	return (struct decimal){ weight, event_type->exponent };
}

// What the profile says of one of the recordings that it was made from.
struct profile_source {
	const char *name, *format;
	const char *hostname, *kernel_release; // Each may be NULL.
	enum arch arch;
	enum recorder_kind recorder;
	bool has_no_commands;
	uint32_t stack_dump_size; // This is the largest that its recorder asked for.
	struct trust trust;
	struct recording_clock clock;
	// Each has only the value that may be passed on.
	const struct fact *facts;
	size_t fact_count;
};

// A thread under one name. Without NEED_THREADS, all threads of a name are one task.
struct task {
	int32_t pid, tid;			  // Both are -1 without NEED_THREADS.
	uint32_t comm, thread_name, process_name; // These are numbers of the profile's strings.
	bool is_filtered_out;
};

struct profile_label {
	uint32_t key, value; // These are numbers of the profile's strings.
	uint32_t unit;	     // So is this, but it is NONE unless the value is a number.
	uint32_t is_field;   // It is as wide as the rest, so that sets can be compared as bytes.
};

struct label_set {
	uint32_t first, count; // These are in the profile's `labels`.
};

// What tells samples apart, as far as the sinks need it.
struct aggregate_key {
	uint32_t event_type, task, stack;
	uint32_t data; // This is the frame of the data address, or NONE.
	int32_t cpu;
	uint32_t labels; // This is a label set, or NONE.
};

// The sum of all samples with the same key.
struct aggregate {
	struct aggregate_key key;
	uint64_t samples, weight;
};

struct timed_sample {
	uint64_t time, weight;
	uint32_t aggregate;
};

struct timed_mark {
	uint64_t time;
	int32_t pid, tid;
	struct mark mark;
};

struct counter_reading {
	uint64_t time;
	uint32_t counter;
	int32_t pid;
	double value;
};

// What one source added to a profile.
struct profile_run {
	VEC(struct run_sum {
		uint64_t weight;
		uint32_t aggregate;
	}) sums;
	// These have the profile's numbers, as far as it had event types by then.
	VEC(struct run_event_type {
		uint8_t modes;
		bool has_stacks;
		struct throttling throttling;
	}) event_types;
};

struct profile {
	const struct modules *modules; // Frames refer to these by id. They outlive the profile.
	struct stacks stacks;
	struct names names;
	VEC(struct profile_source) sources;
	VEC(struct profile_run) runs; // With NEED_RUNS, there is one for each source.
	VEC(struct profile_event_type) event_types;
	VEC(struct task) tasks;
	VEC(struct profile_label) labels;
	VEC(struct label_set) label_sets;
	VEC(struct aggregate) aggregates; // They are in order of first appearance.
	// A hardware trace gives these. `samples` is how often the innermost frame was called.
	VEC(struct aggregate) calls;
	uint64_t first_time, last_time; // These are of the samples, filtered or not. 0 is unknown.
	uint64_t flush_time;		// This is the time of the tick that sealed it, or 0.
	uint8_t modes;			// The filters let these `enum sampled_modes` through.

	// These need NEED_TIMELINE. The first three are in time order within each source.
	VEC(struct timed_sample) timeline;
	VEC(struct timed_mark) marks;
	VEC(struct counter_reading) readings;
	VEC(struct counter) counters; // One that has no readings has no names.

	struct table task_table, label_table, aggregate_table;
	struct arena arena;
	unsigned holders;
};

// Keeps a sealed profile past the call that gave it, until profile_release().
const struct profile *profile_hold(const struct profile *profile);
// Accepts NULL.
void profile_release(const struct profile *profile);
// Drops the stacks and their aggregates, which are numbered from 0 again. The totals stay.
void profile_forget_stacks(struct profile *profile);

// The event type that an output with room for one shows: the first that is not nearly empty beside
// the others. NONE if there are no samples.
uint32_t profile_main_event_type(const struct profile *profile);
// An event type is nearly empty or not by the most samples that any of its profile's has.
uint64_t profile_most_samples(const struct profile *profile);
bool event_type_is_minor(const struct profile_event_type *event_type, uint64_t most);
// As profile_main_event_type(), but warns if that leaves others out.
uint32_t profile_only_event_type(const struct profile *profile, const struct notifier *notifier);

// False if the names of its processes are only the roots of their stacks, as in folded stacks.
bool profile_has_commands(const struct profile *profile);
// This adds up the trust of all its sources.
struct trust profile_trust(const struct profile *profile);

static inline struct module *profile_module(const struct profile *profile, uint32_t id)
{
	return profile->modules->all.at[id];
}

static inline const char *profile_string(const struct profile *profile, uint32_t number)
{
	return strings_at(&profile->names.strings, number);
}

// What the innermost frame of a stack stands for.
static inline struct frame_names profile_names_of(const struct profile *profile, uint32_t stack)
{
	return profile->names.frames.at[profile->stacks.nodes.at[stack].frame];
}

// Goes over the locations of a stack, innermost first:
//
//	for (struct location_walk walk = walk_locations(stack); next_location(profile, &walk);)
struct location_walk {
	uint32_t location; // This is the current one.
	uint32_t stack;	   // It is of this node.
	uint32_t end, next_stack;
};

static inline struct location_walk walk_locations(uint32_t stack)
{
	return (struct location_walk){ .location = NONE, .next_stack = stack };
}

static inline bool next_location(const struct profile *profile, struct location_walk *walk)
{
	for (walk->location++; walk->location == walk->end;) {
		if (walk->next_stack == NONE)
			return false;
		walk->stack = walk->next_stack;
		struct frame_names names = profile_names_of(profile, walk->stack);
		walk->location = names.first;
		walk->end = names.first + names.count;
		walk->next_stack = profile->stacks.nodes.at[walk->stack].parent;
	}
	return true;
}
