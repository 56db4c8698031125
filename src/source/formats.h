// The formats that are read, and telling them apart. A new one is a line here and in formats.c.
#pragma once

#include "model/input.h"

extern const struct input_format perf_format, packed_format, sysprof_format, pmclog_format,
	json_format, pprof_format, perf_script_format, folded_format;

// Opens a file, or "-" for standard input, in whichever format it has. `notifier` has to outlive
// the input.
struct unspool_error *input_open(const char *path, const struct notifier *notifier,
				 struct input **out) MUST_CHECK;
// The same for a descriptor, which stays the caller's. Messages call the input `name`.
struct unspool_error *input_open_descriptor(int fd, const char *name,
					    const struct notifier *notifier, struct input **out)
	MUST_CHECK;
// The same for bytes, which are copied.
struct unspool_error *input_open_memory(struct bytes bytes, const char *name,
					const struct notifier *notifier, struct input **out)
	MUST_CHECK;
