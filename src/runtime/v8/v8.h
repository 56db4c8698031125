// JavaScript in Node. The stack dump has all of V8's frames, and its heap has their names.
#pragma once

#include "runtime/v8/places.h"

#define V8_INTERPRETER_RETURNS 8

// This is a process's state.
struct v8 {
	struct v8_symbols *symbols;
	struct v8_places places;
	// Calls from the interpreter have been seen to return to these addresses.
	uint64_t interpreter_returns[V8_INTERPRETER_RETURNS];
	size_t interpreter_return_count;
	// A step gives one frame, but may stand for several. So it gives a range of these, which
	// are put in its place once the walk is over.
	struct frame_list pending;
	struct frame_list amended;
	bool is_short_of_memory;
};

extern const struct runtime v8_runtime;

enum foreign_outcome v8_step(struct runtime_process *process, const struct runtime_sample *sample,
			     struct foreign_step *step);
bool v8_amend(struct runtime_process *process, struct runtime_sample *sample);
