// A trace that is not in a perf.data file: bare packets, with code that the user names or with the
// sideband files of Fuchsia's insntrace.
#pragma once

#include <unspool/trace.h>

#include "pt/trace.h"

extern const struct input_format bundle_format;

// As input_open(). All of the files but the modules' own are read or mapped at once.
struct unspool_error *bundle_open(const struct unspool_trace_files *files,
				  const struct notifier *notifier, struct input **out) MUST_CHECK;
// Gives a new trace its streams, its sideband and its code.
struct unspool_error *bundle_fill(struct input *input, struct trace *trace) MUST_CHECK;

// The rest is shared by the files that read a bundle.

struct trace_file {
	uint64_t id;
	const char *path;
	struct mapped_file file;
	uint64_t stored_size;
};

struct image {
	const char *path;
	struct mapped_file file;
	uint64_t offset, size, address;
	bool is_kernel;
};

struct zircon_process {
	uint64_t cr3, created, exited; // the last is UINT64_MAX if it did not
	int32_t pid;
	const char *name; // may be NULL
};

struct loaded_module {
	int32_t pid;
	uint64_t sequence;
	uint64_t bias, start, end;
	struct build_id build_id;
	const char *name; // NULL until its last line is read
};

struct listed_file {
	struct build_id build_id;
	const char *path;
};

struct bundle {
	struct input *input;
	struct trace_setup setup;
	VEC(struct trace_file) traces;
	size_t traces_yielded;
	VEC(struct image) images;
	uint64_t kernel_cr3;

	VEC(struct zircon_process) processes;
	struct table process_table; // the latest with each pid
	VEC(struct loaded_module) loads;
	struct table load_table;
	VEC(struct listed_file) listed;
	struct table listed_table;
};

// These take what a file holds. Damage is reported to the input, and the rest is used. They are
// false if memory ran out.

// ktrace.c
bool bundle_read_ktrace(struct bundle *bundle, const char *path, struct bytes bytes) MUST_CHECK;

// lists.c
bool bundle_read_load_log(struct bundle *bundle, const char *path, struct bytes text) MUST_CHECK;
bool bundle_read_ids(struct bundle *bundle, const char *path, struct bytes text) MUST_CHECK;
// Adds the traces, but does not map them.
bool bundle_read_trace_list(struct bundle *bundle, const char *path, struct bytes text) MUST_CHECK;
// NULL if no list has it.
const char *bundle_listed_path(const struct bundle *bundle, const struct build_id *build_id);
