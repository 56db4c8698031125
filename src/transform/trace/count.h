// A hardware trace as samples, with every instruction and every call counted.
//
// Blocks are counted in a call tree for each thread (count.c). That tree is settled into stacks
// only when its root can no longer change, so a trace that starts in the middle of a call gets its
// callers from the returns that come later. At the end the blocks are spread over their
// instructions, and passed on as totals (spread.c). The transform itself is in decoder.c.
#pragma once

#include "model/transform.h"
#include "profile/stacks.h"
#include "transform/trace/selection.h"

// How often a plain block ran under some callers, and how often it was what a call led to.
struct block_count {
	const struct block *block;
	uint32_t callers; // a stack
	uint32_t task;
	int32_t cpu;
	uint64_t runs, calls;
};

struct block_counts {
	VEC(struct block_count);
	struct table table;
};

struct traced_event_type {
	uint32_t index; // This is among the input's event types.
	bool is_wanted;
};

struct traced_task {
	int32_t pid, tid;
	struct task_names names;
};

// Samples point into this until they are committed, so it lives as long as the transform.
struct traced_profile {
	struct replay replay;
	struct listener listener;
	struct transform *transform;
	struct trace_selection selection;
	struct traced_event_type instructions, calls;
	struct stacks stacks;
	struct resolved_frame *resolved; // There is one for each node of the stacks, at the end.
	VEC(struct traced_task) tasks;
	struct block_counts settled;

	struct thread_tree *tree; // of the current thread track
	uint32_t *count_hints;
	VEC(uint32_t) path; // This is scratch for settling a node.

	uint64_t sample_period; // in instructions; 0 if no samples are wanted
	uint64_t sampling_work; // since the period last changed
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

// count.c

// Replays the trace, and passes on its samples.
struct unspool_error *traced_count(struct traced_profile *traced) MUST_CHECK;
void traced_free(struct traced_profile *traced);

// spread.c

struct unspool_error *traced_pass_totals(struct traced_profile *traced) MUST_CHECK;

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

// This is for the sinks that need samples in time. Their weight is in the totals too.
struct unspool_error *traced_pass_moment(struct traced_profile *traced,
					 const struct traced_sample *sample) MUST_CHECK;
