// A profile: what is left of one or more recordings once their stacks are unwound and named. Every
// output is written from one.
#pragma once

#include "base/decimal.h"
#include "machine/system.h"
#include "model/filter.h"
#include "profile/names.h"

// One event. Those of merged recordings are one if they have the same name.
struct profile_event_type {
	const char *name;
	const char *noun; // for one of its `samples`, which in a trace are exact counts
	enum weight_unit unit;
	bool has_stacks, is_per_cpu;
	bool is_filtered_out;
	uint64_t samples, weight; // of what the filter let through
	// Without counts, each sum of samples is the same as its sum of weights.
	bool has_no_counts;
	int exponent;  // A weight of 1 stands for ten to this power.
	uint8_t modes; // These are the `enum sampled_modes` that all of its inputs sampled.
	struct throttling throttling;
};

static inline struct decimal event_type_amount(const struct profile_event_type *event_type,
					       uint64_t weight)
{
	return (struct decimal){ weight, event_type->exponent };
}

// A thread under one name. Without KEEP_THREADS, all threads of a name are one task.
struct task {
	int32_t pid, tid; // -1 without KEEP_THREADS
	uint32_t comm;	  // in the names' strings, as are the next two
	uint32_t thread_name, process_name;
	bool is_filtered_out;
};

// What tells samples apart, as far as the plan keeps it.
struct aggregate_key {
	uint32_t event_type, task, stack;
	uint32_t data; // the frame of the data address, or NONE
	int32_t cpu;
};

// The sum of all samples with the same key.
struct aggregate {
	struct aggregate_key key;
	uint64_t samples, weight;
	uint64_t hash; // from aggregate_hash()
};

// Made from the hash of the stack instead of its number, so that a sample which is like an earlier
// one finds its aggregate without looking at the stacks.
static inline uint64_t aggregate_hash(const struct aggregate_key *key, uint64_t stack_hash)
{
	uint64_t hash = hash_mix(stack_hash, (uint64_t)key->event_type << 32 | key->task);
	return hash_mix(hash, (uint64_t)key->data << 32 | (uint32_t)key->cpu);
}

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
	const struct input *input; // whose counter it is
	uint32_t counter;
	int32_t pid;
	double value;
};

enum keep_flags {
	KEEP_THREADS = 1 << 0,
	KEEP_CPUS = 1 << 1,
	KEEP_DATA = 1 << 2,
	KEEP_TIMELINE = 1 << 3, // every sample, mark and reading; memory then grows with the input
};

// A sample on its way through, for outputs that stream.
struct observed_sample {
	const struct input *input;
	const struct event *event;
	struct aggregate_key key;
	uint64_t weight;
	// Innermost first. The marker follows them, uncounted. Frame N is the frame of the Nth node
	// up from the stack.
	const struct frame *frames;
	size_t frame_count;
	enum stack_end end;
	const struct stack_request *request; // the address spaces as they were
};

struct profile;
struct trace;

// What an output needs of a profile.
struct plan {
	unsigned keep;
	bool wants_lines;
	bool needs_code;   // A live recording has to keep its binaries to the end.
	bool is_unnamed;   // observers are told of samples before their frames have names
	bool is_diagnosis; // so there is no call to point to one
	// Both may be NULL. They come in time order on the loading thread.
	struct unspool_error *(*on_sample)(void *context, const struct profile *profile,
					   const struct observed_sample *sample);
	struct unspool_error *(*on_event)(void *context, const struct input *input,
					  const struct event *event);
	// If not NULL, it gets each hardware trace, which is then left out of the profile.
	struct unspool_error *(*on_trace)(void *context, struct profile *profile,
					  struct trace *trace);
	bool wants_only_traces; // samples are passed over
	void *context;
};

struct profile {
	struct unspool_open_opts options; // with strings of its own
	struct notifier notifier;
	struct filter filter;
	struct pool *pool;
	VEC(struct input *) inputs;
	bool is_used;
	bool has_passed_on_trace; // to the plan's `on_trace`
	struct arena arena;

	struct plan plan;
	struct modules modules;
	struct stacks stacks;
	struct names names;
	VEC(struct profile_event_type) event_types;
	VEC(struct task) tasks;
	VEC(struct aggregate) aggregates; // in order of first appearance
	struct table task_table, aggregate_table;
	// From a hardware trace. `samples` is how often the innermost frame of the stack was
	// called.
	VEC(struct aggregate) calls;
	uint64_t first_time, last_time; // of the samples, filtered or not; 0 if they have none

	// With KEEP_TIMELINE. Each is in time order within each input.
	VEC(struct timed_sample) timeline;
	VEC(struct timed_mark) marks;
	VEC(struct counter_reading) readings;
};

// `options` is of our own size. Free `*out` even after a failure.
struct unspool_error *profile_new(const struct unspool_open_opts *options, struct profile **out)
	MUST_CHECK;
void profile_free(struct profile *profile);
struct unspool_error *profile_add_input(struct profile *profile, const char *path) MUST_CHECK;
// Fails the second time: the inputs can be read only once.
struct unspool_error *profile_use_inputs(struct profile *profile) MUST_CHECK;

// Reads all inputs, and names all frames.
struct unspool_error *profile_load(struct profile *profile, const struct plan *plan) MUST_CHECK;

// The event type that an output with room for one shows: the first that is not nearly empty beside
// the others. NONE if there are no samples.
uint32_t profile_main_event_type(const struct profile *profile);
bool profile_event_type_is_minor(const struct profile *profile,
				 const struct profile_event_type *event_type);
// As profile_main_event_type(), but warns if that leaves others out.
uint32_t profile_only_event_type(const struct profile *profile);

// False if the names of its processes are only the roots of their stacks, as in folded stacks.
static inline bool profile_has_commands(const struct profile *profile)
{
	vec_for_each(input, &profile->inputs)
		if (!(*input)->origin.has_no_commands)
			return true;
	return false;
}

static inline bool profile_keeps_private(const struct profile *profile)
{
	return profile->options.flags & UNSPOOL_KEEP_PRIVATE;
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
	uint32_t location; // the current one
	uint32_t stack;	   // the node that it is of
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

// The rest is for what fills a profile. Numbers are NONE if memory ran out.

// Which of the profile's event types each event type of one input is.
struct event_type_map {
	VEC(uint32_t);
};

// Brings the map up to date with the input's event types.
bool profile_map_event_types(struct profile *profile, const struct input *input,
			     struct event_type_map *map) MUST_CHECK;
// Takes over what is known of the input's event types only at its end.
void profile_finish_event_types(struct profile *profile, const struct input *input,
				const struct event_type_map *map);
uint32_t profile_add_task(struct profile *profile, struct thread *thread);

static inline uint32_t profile_task_of(struct profile *profile, struct thread *thread)
{
	bool is_current =
		thread->tag != NONE && thread->tagged_process_name == thread->process->name;
	return likely(is_current) ? thread->tag : profile_add_task(profile, thread);
}

// NONE if there is no such aggregate yet.
static inline uint32_t profile_find_aggregate(const struct profile *profile, uint64_t hash)
{
	table_for_each_match(index, &profile->aggregate_table, hash)
		if (profile->aggregates.at[index].hash == hash)
			return index;
	return NONE;
}

// An event type's totals stop where 64 bits do, so no sum of its aggregates can wrap.
static inline void profile_add_at_aggregate(struct profile *profile, uint32_t index,
					    uint64_t samples, uint64_t weight)
{
	struct aggregate *aggregate = &profile->aggregates.at[index];
	struct profile_event_type *event_type = &profile->event_types.at[aggregate->key.event_type];
	samples = MIN(samples, UINT64_MAX - event_type->samples);
	weight = MIN(weight, UINT64_MAX - event_type->weight);
	aggregate->samples += samples;
	aggregate->weight += weight;
	event_type->samples += samples;
	event_type->weight += weight;
}

// Adds to the aggregate with that key, and to its event type's totals.
uint32_t profile_add_to_aggregate(struct profile *profile, const struct aggregate_key *key,
				  uint64_t samples, uint64_t weight);
// Notes the modules of the frames from `first_frame` on as sampled, and starts loading their names.
void profile_note_frames(struct profile *profile, size_t first_frame);
