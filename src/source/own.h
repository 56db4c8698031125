// The samples that a program adds itself, as an input. They wait in memory until they are read, and
// share their stacks there.
#pragma once

#include "model/input.h"

struct own_stack;

struct own_sample {
	uint64_t time, count, weight;
	const struct own_stack *stack;
	const char *comm;
	const struct label *labels;
	uint32_t label_count, event_type;
	int32_t pid, tid;
};

// `notifier` has to outlive the input.
struct unspool_error *own_open(const struct notifier *notifier, struct input **out) MUST_CHECK;

// These copy all strings, and give NULL if memory ran out.

// Finds or adds the module with this kind, path, build id and outcome.
const struct table_module *own_module(struct input *input, struct table_module module);
// Gives the stack of a frame that `caller` called, which is NULL for the outermost.
const struct own_stack *own_call(struct input *input, const struct own_stack *caller,
				 struct resolved_frame frame, uint64_t address);
const struct own_stack *own_named_call(struct input *input, const struct own_stack *caller,
				       const char *name);

// Fails unless such a sample could come next.
struct unspool_error *own_check(const struct input *input, uint64_t time, const char *event,
				enum weight_unit unit) MUST_CHECK;
// Adds a sample that has been checked. Its `event_type` is filled in, and its labels are copied.
bool own_add(struct input *input, struct own_sample sample, const char *event,
	     enum weight_unit unit) MUST_CHECK;
