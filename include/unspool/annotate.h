// The source lines and instructions of one function, with their cost.
#ifndef UNSPOOL_ANNOTATE_H
#define UNSPOOL_ANNOTATE_H

#include <unspool/output.h>

/** UNSPOOL_OUTPUT_JSON and UNSPOOL_OUTPUT_COLOR apply too. */
enum unspool_annotate_flags {
	UNSPOOL_ANNOTATE_NO_SOURCE = 1 << 8,
	UNSPOOL_ANNOTATE_NO_INSTRUCTIONS = 1 << 9,
	UNSPOOL_ANNOTATE_INTEL_SYNTAX = 1 << 10,
	UNSPOOL_ANNOTATE_ONLY_SAMPLED = 1 << 11, /**< And the `context` around it. */
};

struct unspool_annotate_opts {
	size_t size;
	uint64_t flags;
	uint64_t columns; /**< Names are shortened to fit; 0 leaves them whole. */
	uint64_t context; /**< In lines or instructions. */
	/** "OLD=NEW": sources that were below OLD are now below NEW. NULL-terminated. */
	const char *const *source_maps;
	/** Folders that hold sources under any tail of their path. NULL-terminated. */
	const char *const *source_folders;
};

/**
 * `function` is a whole name, a linker's name, or a name without scopes or template arguments. Uses
 * the recording up, and flushes `out` but does not close it. `opts` may be NULL.
 */
UNSPOOL_API struct unspool_error *unspool_annotate(struct unspool_recording *recording,
						   const char *function,
						   const struct unspool_annotate_opts *opts,
						   FILE *out);

#endif
