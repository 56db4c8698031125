// Each sample as text, in the layout of `perf script`.
#ifndef UNSPOOL_SCRIPT_H
#define UNSPOOL_SCRIPT_H

#include <unspool/output.h>

enum unspool_script_flags {
	UNSPOOL_SCRIPT_NANOSECONDS = 1 << 8, /**< Times have nine decimals instead of six. */
	UNSPOOL_SCRIPT_NO_STACKS = 1 << 9,   /**< Only the sampled instruction. */
	UNSPOOL_SCRIPT_HEADER = 1 << 10,     /**< Comments about the recording come first. */
};

struct unspool_script_opts {
	size_t size;
	uint64_t flags;
	/** As perf's -F: a list with commas, of the fields to show or of "+field" and "-field". */
	const char *fields;
	uint64_t max_stack; /**< The most frames of a stack; 0 means all. */
};

/**
 * Uses the recording up, writing as it reads, and flushes `out` but does not close it. Until it
 * returns, one of the library's threads may be writing to `out`. `opts` may be NULL.
 */
UNSPOOL_API struct unspool_error *unspool_script(struct unspool_recording *recording,
						 const struct unspool_script_opts *opts, FILE *out);

#endif
