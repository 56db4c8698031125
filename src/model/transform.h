// A transform stands between an input and the engine. It may change, drop and add events, and amend
// stacks once they are unwound. The transforms of a read form a chain.
//
// A transform embeds this struct and fills in the calls that it has; each may be NULL.
#pragma once

#include "model/read.h"

struct system;
struct trace;

// What the engine offers to the transforms of one input.
struct transform_host {
	const struct read *read;
	struct input *input;
	struct system *system;	// It has every event that was passed on so far.
	struct time_span *span; // This is what the profile covers. Samples widen it by themselves.
	bool has_trace_sinks;
	uint64_t flush_time; // This is of the last tick with a flush, which comes with `make_room`.
	// Gives an arena for the pointers of the next event that is passed on. What earlier events
	// point to may be gone afterwards.
	struct unspool_error *(*make_room)(struct transform_host *host, struct arena **arena);
	// Gives the arena of the event that is being applied, for more that it is to point to.
	struct arena *(*arena_of_event)(struct transform_host *host);
	// Unwinds a sample at once, whatever the filters say, in the place of what `frames` has.
	// False if memory ran out.
	bool (*list_frames)(struct transform_host *host, const struct event *event,
			    struct frame_list *frames);
	struct unspool_error *(*offer_trace)(struct transform_host *host, struct trace *trace);
};

// The frames of one sample within a list, innermost first. The last is the marker of its end.
struct unwound_stack {
	struct frame_list *frames;
	size_t first, count;
};

struct transform {
	// Without this, samples go round it, at no cost.
	bool sees_samples;
	// The engine adds a sample to the aggregate of an earlier one with the same chain, without
	// unwinding it. This says that the transform does nothing to make that wrong.
	bool allows_repeats;
	// It keeps names that the system has until the input ends, so there can be no sweep.
	bool forbids_sweeps;
	struct transform_host *host;
	struct transform *next; // The engine sets these two.

	// Takes each event in time order. It passes that event on first, if at all, and then any of
	// its own; but EVENT_END last.
	struct unspool_error *(*apply)(struct transform *transform, struct event *event);
	// Takes each unwound stack in time order. It may append another to the list, and point
	// `stack` at that. False if memory ran out.
	bool (*amend)(struct transform *transform, const struct event *event,
		      struct unwound_stack *stack);
	// Comes after a flush of a live recording, when no event is on its way. It frees what it is
	// done with, and calls module_keep() for each module that it refers to outside a space. The
	// others may go, and their ids be given out again. False if memory ran out.
	bool (*sweep)(struct transform *transform, uint64_t time);
	// Frees all but the transform's own block.
	void (*release)(struct transform *transform);
};

// Makes a transform that is the first member of a block on the heap, or leaves `*out` NULL if this
// read has no use for it.
typedef struct unspool_error *transform_maker(const struct transform_host *host,
					      struct transform **out);

static inline struct unspool_error *transform_pass(struct transform *transform, struct event *event)
{
	struct transform *next = transform->next;
	while (!next->apply || (event->kind == EVENT_SAMPLE && !next->sees_samples))
		next = next->next;
	return next->apply(next, event);
}
