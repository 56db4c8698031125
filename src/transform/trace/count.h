// A hardware trace as a profile, with every instruction and every call counted.
//
// Blocks are counted in a call tree for each thread (count.c). That tree is settled into the
// profile's stacks only when its root can no longer change, so a trace that starts in the middle
// of a call gets its callers from the returns that come later. At the end the blocks are spread
// over their instructions (spread.c).
#pragma once

#include "profile/profile.h"
#include "transform/trace/selection.h"

#define INSTRUCTIONS_EVENT "instructions"
#define CALLS_EVENT "calls"

// `event_types` are those of the trace's input.
struct unspool_error *profile_add_trace(struct profile *profile, struct trace *trace,
					struct event_type_map *event_types) MUST_CHECK;

// The rest is shared by the files that do it.

// How often a block ran under some callers, and how often it was what a call led to.
struct block_count {
	const struct block *block;
	uint32_t callers; // a node of a thread's tree; once settled, a stack
	uint32_t task;
	int32_t cpu;
	uint64_t runs, calls;
};

struct block_counts {
	VEC(struct block_count);
	struct table table;
};

struct traced_event_type {
	uint32_t of_input, of_profile;
	bool is_wanted;
};

struct traced_profile {
	struct replay replay;
	struct profile *profile;
	struct trace_selection selection;
	struct traced_event_type instructions, calls;
	struct block_counts settled;

	struct thread_tree *tree; // of the current thread track
	uint64_t tag, serials;
	struct recent_count *recent;

	uint64_t sample_period; // in instructions; 0 if no samples are wanted
	uint64_t sampling_work; // since the period last changed
	struct frame_list frames;
};

// Code with no name counts for the start of its function, or each instruction would be one.
static inline struct frame traced_frame(const struct routine *routine, uint64_t address,
					uint64_t offset, bool is_returned_to)
{
	if (routine->end && !routine->symbol)
		return (struct frame){ address - (offset - routine->start), routine->start,
				       routine->module->id };
	return (struct frame){ address, offset, routine->module->id,
			       is_returned_to ? FRAME_RETURN : 0 };
}

// spread.c

bool traced_add_aggregates(struct traced_profile *traced) MUST_CHECK;

struct traced_sample {
	const struct thread_track *thread_track;
	const struct step *step;
	struct traced_event_type event_type;
	uint32_t task;
	int32_t cpu;
	unsigned marker;
	uint64_t time, weight;
	bool is_call;
};

// For the outputs that need samples in time. Their weight is in the aggregates already.
struct unspool_error *traced_add_sample(struct traced_profile *traced,
					const struct traced_sample *sample) MUST_CHECK;
