// One input's way into a profile, in three stages:
//
//	fill	in time order: applies events to the system, and ties each sample to the version of
//		its address space (fill.c)
//	unwind	a batch at a time, on any thread (unwind.c)
//	commit	in time order again: interns the stacks and adds them up (commit.c)
//
// Only the middle one runs in parallel, and it shares nothing that it changes. So the profile is
// the same for any number of threads.
#pragma once

#include "engine/repeats.h"
#include "profile/profile.h"
#include "transform/waits.h"

#define BATCH_ENTRIES 512

struct batch_entry {
	struct event event;
	// The rest is for samples.
	struct stack_request request;
	uint32_t event_type, task;
	uint32_t first_frame, frame_count; // the marker included
	uint64_t stack_hash;
	uint64_t repeat_key; // 0 if it has none
};

struct batch {
	struct job job;
	struct pipeline *pipeline;
	struct arena arena; // for the events
	VEC(struct lease *) leases;
	// With KEEP_DATA, a sample's data address follows the frames of its stack.
	struct frame_list frames;
	size_t count;
	struct batch_entry entries[BATCH_ENTRIES];
};

struct pipeline {
	struct profile *profile;
	struct input *input;
	struct off_cpu *off_cpu; // stands before the input if its events are wanted
	struct system *system;
	struct event_type_map event_types;
	struct repeats repeats;
	struct trace *trace;	      // NULL unless the input has a hardware trace
	struct unwinder **unwinders;  // for each thread
	struct packed_stacks *packed; // stands in for them if the input is packed
	struct stitcher *stitcher;    // NULL without UNSPOOL_STITCH
	struct batch **batches;	      // a ring
	size_t batch_count;
	uint64_t submitted, committed;
	uint64_t first_time; // of this input's samples
	bool has_ended;
	bool has_ticked; // the last batch ended in an EVENT_TICK
};

struct unspool_error *pipeline_run(struct profile *profile, struct input *input) MUST_CHECK;

// The stages. An emptied batch can be filled again.
struct unspool_error *fill_batch(struct batch *batch) MUST_CHECK;
void empty_batch(struct batch *batch);
void unwind_batch(struct job *job, unsigned thread);
struct unspool_error *commit_batch(struct batch *batch) MUST_CHECK;
