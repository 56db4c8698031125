// The fields of Linux's tracepoints as text, laid out as the recording's tracing data describes
// them.
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "base/text.h"
#include "model/event.h"

// Names the kernel function at `*address`, which it moves to the function's start. NULL if unknown.
typedef const char *kernel_namer(void *context, uint64_t *address);

// Tracing data ends with a list of all the processes that the machine has run. This is what comes
// before that, or before any damage.
struct bytes tracepoints_without_processes(struct bytes tracing_data);

// For one thread at a time.
struct tracepoints;

// Damaged data gives fewer descriptions. `tracing_data` has to outlive the result.
struct unspool_error *tracepoints_new(struct bytes tracing_data, kernel_namer *namer, void *context,
				      struct tracepoints **out) MUST_CHECK;
// Accepts NULL.
void tracepoints_free(struct tracepoints *tracepoints);

// Adds one printable line with no newline: as the kernel would print it, or else, where the format
// is beyond us, NAME=VALUE for each field. False if `id` has no description that fits `raw`.
bool tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes raw,
		       struct text *out);

struct field_labels {
	VEC(struct label);
};

// Appends a label for each field, if `id` has a description that fits. Their values are kept in
// `values`. False if memory ran out.
bool tracepoints_label(struct tracepoints *tracepoints, uint64_t id, struct bytes raw,
		       struct strings *values, struct field_labels *labels) MUST_CHECK;
