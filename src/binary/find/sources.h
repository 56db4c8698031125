// The source files that debug information names, wherever they are now.
#pragma once

#include "base/file.h"
#include "base/strings.h"

struct source_file {
	char *path; // that it was read from; NULL if it was not found
	struct mapped_file file;
	VEC(uint32_t) line_starts;
};

// Zero it, and set the first three. Their strings have to outlive it.
struct sources {
	const char *const *maps;    // "OLD=NEW"; NULL-terminated, or NULL
	const char *const *folders; // the same
	const char *sysroot;	    // may be NULL
	struct strings recorded_paths;
	VEC(struct source_file) files;
	struct text line;
};

void sources_free(struct sources *sources);

// Valid until the next call. NULL if it cannot be found.
const struct source_file *sources_find(struct sources *sources, const char *recorded_path);
// Line `number`, from 1, with its tabs made spaces and no blanks at its end. Valid until the next
// call. NULL if there is none.
const char *sources_line(struct sources *sources, const char *recorded_path, uint64_t number);
