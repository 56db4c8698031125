// Intel Processor Trace. A perf.data file with a trace opens like any other recording, and every
// output works on it. The calls here open traces that come without one, and list what ran.
#ifndef UNSPOOL_TRACE_H
#define UNSPOOL_TRACE_H

#include <unspool/output.h>

/** The files of a bare trace or of a Fuchsia bundle. Lists are NULL-terminated, or NULL. */
struct unspool_trace_files {
	size_t size;
	const char *pt;	     /**< Packets and nothing else. Give this or `pt_list`. */
	const char *pt_list; /**< Lines of "ID PATH". */
	uint64_t id;	     /**< The CPU or thread that `pt` is of. */

	const char *const *images; /**< Each is "PATH[:OFFSET[:SIZE]]@ADDRESS". */
	const char *const *elfs;   /**< Mapped at the addresses that they were linked for. */
	const char *kernel;	   /**< The same. */
	uint64_t kernel_cr3;	   /**< 0 to go by `ktrace`. */

	const char *ktrace;
	const char *const *maps; /**< System logs with the dynamic linker's load lines. */
	const char *const *ids;	 /**< Lines of "BUILDID PATH". */

	/** Any of "cpu=F/M/S,mtc-period=N,tsc-ctc=N/D,nominal-ratio=N,tsc-khz=N". */
	const char *setup;
};

/** Like unspool_open(). `files` need not outlive the call. */
UNSPOOL_API struct unspool_error *unspool_open_trace(const struct unspool_trace_files *files,
						     const struct unspool_open_opts *opts,
						     struct unspool_recording **out);

/** UNSPOOL_OUTPUT_JSON applies to a summary. */
enum unspool_trace_flags {
	UNSPOOL_TRACE_DISASSEMBLE = 1 << 8,    /**< Of instructions. */
	UNSPOOL_TRACE_ADDRESSES = 1 << 9,      /**< Beside the names of calls. */
	UNSPOOL_TRACE_BYTES = 1 << 10,	       /**< Of instructions. */
	UNSPOOL_TRACE_RELATIVE_TIME = 1 << 11, /**< Times count from the first. */
	UNSPOOL_TRACE_LOST_TIMING = 1 << 12,   /**< Count the timing packets that were of no use. */
	UNSPOOL_TRACE_BY_CPU = 1 << 13,	       /**< A timeline's outer tracks are CPUs. */
};

struct unspool_trace_opts {
	size_t size;
	uint64_t flags;
	/**
	 * "tree" (the default), "instructions", "packets", "summary", "chrome", "perfetto", or
	 * Fuchsia's "raw" and "calls".
	 */
	const char *format;
};

/** Uses the recording up, and flushes `out` but does not close it. `opts` may be NULL. */
UNSPOOL_API struct unspool_error *unspool_trace(struct unspool_recording *recording,
						const struct unspool_trace_opts *opts, FILE *out);

#endif
