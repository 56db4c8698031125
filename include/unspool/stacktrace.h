// A filter for Sysprof captures that unwinds stack dumps as they come, as eu-stacktrace does.
#ifndef UNSPOOL_STACKTRACE_H
#define UNSPOOL_STACKTRACE_H

#include <unspool/recording.h>

enum unspool_stacktrace_mode {
	UNSPOOL_STACKTRACE_UNWIND = 0, /**< Each stack dump becomes a sample; the rest stays. */
	UNSPOOL_STACKTRACE_COPY = 1,   /**< Everything stays. */
	UNSPOOL_STACKTRACE_DROP = 2,   /**< Only the file's header stays. */
};

struct unspool_stacktrace_sample {
	const char *comm; /**< NULL if unknown. */
	/** NULL if the stack is all there; else a word for why not, as `unspool doctor` uses it. */
	const char *truncated;
	const uint64_t *addresses; /**< Innermost first. */
	size_t address_count;
	int32_t pid, tid;
};

struct unspool_stacktrace_process {
	const char *comm; /**< NULL if unknown. */
	/** How frames were found. From best to worst: none, initial, eh_frame, dwarf, ebl. */
	const char *last_method, *worst_method;
	uint64_t samples;
	uint64_t lost; /**< Samples with two addresses or fewer. */
	uint64_t most_frames;
	int32_t pid;
};

/** Any callback may be NULL. They come on the calling thread. */
struct unspool_stacktrace_opts {
	size_t size;
	uint64_t mode;
	/**
	 * Files or FIFOs, opened in this order; NULL or "-" is the standard one. The output is
	 * emptied only once the input has proved to be a capture.
	 */
	const char *input, *output;
	void (*opened)(void *context);
	/** For each stack dump. */
	void (*sample)(void *context, const struct unspool_stacktrace_sample *sample);
	/** At the end, for each process that had samples, by rising pid. */
	void (*process)(void *context, const struct unspool_stacktrace_process *process);
	void *context;
};

/**
 * Runs until the input ends. It never seeks, and whatever has been read is written before it waits
 * for more. `files` says where to look for binaries, and takes the warnings; either may be NULL.
 */
UNSPOOL_API struct unspool_error *unspool_stacktrace(const struct unspool_open_opts *files,
						     const struct unspool_stacktrace_opts *opts);

#endif
