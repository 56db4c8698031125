// One input's way into a profile, in three stages:
//
//	fill	In time order, it applies events to the system, and ties each sample to the version
//		of its address space (fill.c).
//	unwind	A batch at a time, on any thread, it lists the frames of each sample (unwind.c).
//	commit	In time order again, it interns the stacks and adds them up (commit.c).
//
// Only the middle one runs in parallel, and it shares nothing that it changes. So the profile is
// the same for any number of threads.
#pragma once

#include "engine/engine.h"
#include "engine/repeats.h"
#include "machine/system.h"
#include "profile/measures.h"

#define BATCH_ENTRIES 512

struct batch_entry {
	struct event event;
	// The rest is for samples.
	struct stack_request request;
	uint32_t event_type, task;	   // These are the profile's numbers.
	uint32_t first_frame, frame_count; // The marker is included.
	uint32_t stack_hash;
	uint32_t repeat_hash; // This is 0 if it has to go the long way.
	bool is_awaited;      // Its repeats are being counted already.
	bool is_filtered_out; // Its frames have decided that.
};

struct batch {
	struct job job;
	struct pipeline *pipeline;
	struct arena arena; // The events point into this.
	VEC(struct lease *) leases;
	const uint32_t *module_ids; // These are the pipeline's, as they were when it was submitted.
	// With NEED_DATA, a sample's data address comes just before the frames of its stack.
	struct frame_list frames;
	size_t count;
	struct batch_entry entries[BATCH_ENTRIES];
};

// The batch that is being filled, and what decides when it is full.
struct filling {
	struct batch *batch;
	size_t events_read, max_events, stack_bytes;
	size_t checked; // So many of its entries are known to be no repeats.
	bool is_full;
};

// For each of the input's event types, this has the profile's.
struct event_type_map {
	VEC(uint32_t);
	struct measures earlier; // Earlier inputs have these, and this one has not yet.
	// These are of the units that all inputs share. One input alone has none.
	VEC(int) exponents;
};

// What has been used of the input's budget.
struct spending {
	uint64_t events, kept_before;
	bool is_cut; // No more is read.
	_Atomic uint64_t steps, max_steps;
	atomic_bool has_dropped_samples;
};

// A thread may owe so many steps before it has them counted.
#define MAX_STEPS_OWED (1 << 20)

struct pipeline {
	struct engine *engine;
	struct input *input;
	unsigned needs;
	struct system *system;
	struct event_type_map event_types;
	size_t first_counter; // The profile's counters of this input start here.
	// These are the ids of the modules in the input's name table. Workers may be reading an
	// older copy, so the copies are in `arena`.
	uint32_t *module_ids;
	size_t module_count, module_room;
	struct arena arena;
	struct {
		struct task_names names;
		int32_t pid, tid;
		uint32_t task;
	} last_named; // The last sample that named its own thread had this one.

	struct transform_host host;
	struct transform head, tail; // The transforms are between these two.
	bool transforms_see_samples, amends_stacks;
	bool has_peeking_sinks, has_sample_sinks, has_event_sinks;

	struct repeats repeats;
	struct unwinder **unwinders; // There is one for each thread.
	struct shared_rules *shared_rules;
	struct batch **batches; // They form a ring.
	size_t batch_count;
	uint64_t submitted, committed;
	struct filling filling;
	uint64_t first_time; // This is of the input's own samples.
	uint64_t tick_time, swept_at, shrunk_at;
	bool has_ticked;
	bool awaits_clock; // The filter has wall-clock times that are not yet on the input's clock.
	bool is_read;	   // The input has ended, though transforms may still add events.
	bool has_late_samples;	       // Moments, leaks and waits do not come in time order.
	struct unwinder *own_unwinder; // Transforms use this one. It is made on first use.
	struct spending spent;
};

// True if the steps have run out, and the caller has to drop a sample that was read already.
static inline bool pipeline_drops_sample(struct pipeline *pipeline)
{
	bool is_out = pipeline->spent.steps > pipeline->spent.max_steps;
	if (unlikely(is_out))
		pipeline->spent.has_dropped_samples = true;
	return is_out;
}

struct unspool_error *pipeline_run(struct engine *engine, struct input *input) MUST_CHECK;
// Sends off the batch that is being filled, if there is one, and starts the next.
struct unspool_error *pipeline_next_batch(struct pipeline *pipeline) MUST_CHECK;

// budget.c

void pipeline_start_budget(struct pipeline *pipeline);
// Warns and sets `is_cut` once a budget has been passed.
void pipeline_check_budget(struct pipeline *pipeline);

// fill.c

// Reads the input to its end, and leaves the last batch unsent.
struct unspool_error *fill_from_input(struct pipeline *pipeline) MUST_CHECK;
// This is the `apply` of the last transform.
struct unspool_error *fill_from_transform(struct transform *tail, struct event *event) MUST_CHECK;
void empty_batch(struct batch *batch);

// unwind.c

void unwind_batch(struct job *job, unsigned thread);
// This is the host's `list_frames`.
bool unwind_for_transform(struct transform_host *host, const struct event *event,
			  struct frame_list *frames);

// stack_filter.c

// Marks the samples that their frames rule out, and takes hidden frames from the rest. False if
// memory ran out, or the read was cancelled.
bool filter_stacks(struct batch *batch) MUST_CHECK;

// commit.c

struct unspool_error *commit_batch(struct batch *batch) MUST_CHECK;

// sweep.c

// Frees what nothing refers to any more, unless that was done a moment ago. It comes right after a
// flush. False if memory ran out.
bool pipeline_sweep(struct pipeline *pipeline) MUST_CHECK;

// event_types.c. These return false if memory ran out.

bool pipeline_start_event_types(struct pipeline *pipeline) MUST_CHECK;
// Brings the map up to date with the input's event types.
bool pipeline_map_event_types(struct pipeline *pipeline) MUST_CHECK;
// Also takes over what is known of them only at the input's end.
bool pipeline_finish_event_types(struct pipeline *pipeline) MUST_CHECK;
void event_type_map_free(struct event_type_map *map);

// runs.c

// Notes what the input, which has ended, added to the profile. False if memory ran out.
bool pipeline_add_run(struct pipeline *pipeline) MUST_CHECK;

// tasks.c. The calls that give a task give NONE if memory ran out.

uint32_t pipeline_add_task(struct pipeline *pipeline, struct thread *thread);
// This is for a sample whose detail names its thread.
uint32_t pipeline_named_task(struct pipeline *pipeline, const struct event *event);
// The next profile will have other numbers for them.
void pipeline_forget_tasks(struct pipeline *pipeline);

static inline uint32_t pipeline_task_of(struct pipeline *pipeline, struct thread *thread)
{
	bool is_current =
		thread->tag != NONE && thread->tagged_process_name == thread->process->name;
	return likely(is_current) ? thread->tag : pipeline_add_task(pipeline, thread);
}

// modules.c

// Makes a module for each that is new in the input's name table. False if memory ran out.
bool pipeline_add_table_modules(struct pipeline *pipeline) MUST_CHECK;
// Notes the modules of the frames from `first_frame` on as sampled, and starts loading their names.
void pipeline_note_frames(struct pipeline *pipeline, size_t first_frame);
// Lets go of the binaries that a live recording is done with. No sample may be on its way.
void pipeline_release_binaries(struct pipeline *pipeline);
