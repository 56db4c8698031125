// A sink is where a read ends: an output, or whatever else wants samples or a profile. One read
// feeds any number of them.
//
// A sink embeds this struct and fills in the calls that it has; each may be NULL. They come on the
// thread that started the read, and an error from any of them ends it.
#pragma once

#include "model/read.h"

struct observed_sample;
struct profile;
struct system;
struct trace;

struct sink {
	unsigned needs;	  // These are `enum needs`.
	int32_t kept_pid; // Unless this is 0, that process stays in the system after it exits.
	const struct read *read; // The engine sets this before any call.

	// Comes before anything is read, so that the sink can refuse the inputs, or add to its
	// needs.
	struct unspool_error *(*start)(struct sink *sink);
	// Comes for every event as soon as it is read and applied, whatever the filters say. The
	// last one of each input is EVENT_END.
	struct unspool_error *(*peek)(struct sink *sink, const struct input *input,
				      const struct event *event, struct system *system);
	// These two come in time order, for what passes the filters. The profile is still being
	// filled, and the sample is in it.
	struct unspool_error *(*sample)(struct sink *sink, const struct profile *profile,
					const struct observed_sample *sample);
	struct unspool_error *(*event)(struct sink *sink, const struct profile *profile,
				       const struct event *event);
	// Comes for each hardware trace, ready to be replayed.
	struct unspool_error *(*trace)(struct sink *sink, struct trace *trace);
	// Comes before a warning, so that a sink that streams can finish its line.
	void (*pause)(struct sink *sink);
	// Comes when a live recording's profile has grown large, and is about to forget its stacks
	// and their sums. Its frames stay. That happens only if every sink has this call.
	void (*forget)(struct sink *sink);
	// Gives a sealed profile of all since the last flush. It is freed afterwards unless the
	// sink takes hold of it. The last flush comes when all inputs have ended.
	struct unspool_error *(*flush)(struct sink *sink, const struct profile *profile,
				       bool is_last);
	// Frees all but the sink's own block.
	void (*release)(struct sink *sink);
};

// Frees a sink that is the first member of a block on the heap. Accepts NULL.
static inline void sink_free(struct sink *sink)
{
	if (sink && sink->release)
		sink->release(sink);
	free(sink);
}

// Puts a copy of a sink's whole struct on the heap, as the last step of a function that makes one.
static inline struct unspool_error *sink_copy(const struct sink *sink, size_t size,
					      struct sink **out)
{
	TRY_ALLOC(*out = memory_alloc(size));
	memcpy(*out, sink, size);
	return NULL;
}
