// A hardware trace, ready to be decoded: its bytes, its sideband and its code.
#pragma once

#include "pt/decode/code.h"
#include "pt/setup.h"
#include "pt/streams.h"

struct trace {
	struct input *input;
	struct trace_setup setup;
	struct trace_streams streams;
	struct sideband sideband;
	struct code code;
	uint64_t stored_size; // of the files that it came in, which may be compressed
	bool is_intel_pt;
	// It comes without a recorder's word on threads, so cr3 alone tells who runs.
	bool is_bare;
	uint64_t kernel_cr3;
	const struct traced_thread *kernel_thread; // runs under that
};

static inline bool input_has_trace(const struct input *input)
{
	return input->trace_setup.size;
}

// Takes each event of an input that has a trace, after `system` has. `*trace` starts as NULL, and
// has to be freed before the system.
struct unspool_error *trace_note(struct trace **trace, struct input *input, struct system *system,
				 const struct event *event) MUST_CHECK;
// Comes after the last event, which is EVENT_END.
struct unspool_error *trace_finish(struct trace *trace) MUST_CHECK;
// Accepts NULL.
void trace_free(struct trace *trace);

uint64_t trace_size(const struct trace *trace);
// The earliest time at which a stream starts, in ticks; 0 if they have none.
uint64_t trace_first_ticks(const struct trace *trace);
