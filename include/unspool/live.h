// Recording running programs, with perf_event_open(2).
#ifndef UNSPOOL_LIVE_H
#define UNSPOOL_LIVE_H

#include <unspool/output.h>

enum unspool_live_flags {
	UNSPOOL_LIVE_ALL_CPUS = 1 << 0,	      /**< Everything that runs, in place of `pids`. */
	UNSPOOL_LIVE_FROM_EXEC = 1 << 1,      /**< Sample the processes from their next exec on. */
	UNSPOOL_LIVE_FRAME_POINTERS = 1 << 2, /**< Let the kernel follow them; take no dumps. */
	UNSPOOL_LIVE_OFF_CPU = 1 << 3,	   /**< Also what the events "off-cpu" and "wall" need. */
	UNSPOOL_LIVE_NO_BPF = 1 << 4,	   /**< Use plain perf events, even where BPF would load. */
	UNSPOOL_LIVE_NO_RUNTIMES = 1 << 5, /**< Only native frames of Python, Java and Node. */
	UNSPOOL_LIVE_CHILDREN = 1 << 6,	   /**< Also the descendants that `pids` have already. */
};

struct unspool_live_opts {
	size_t size;
	uint64_t flags;
	const char *pids;   /**< A list with commas. Their future threads and children count too. */
	const char *events; /**< A list with commas; by default cycles, or else cpu-clock. */
	uint64_t frequency; /**< Samples a second; by default 999, or 499 with waits. */
	uint64_t period;    /**< Events for each sample, or nanoseconds from 10,000 up. */
	uint64_t stack_size; /**< Bytes in a dump; by default as many as the sampler can. */
	uint64_t duration;   /**< In nanoseconds; 0 for no limit. */
	const char *command; /**< A note of what is being recorded. */
	const char *cgroup;  /**< In place of `pids`: its path, or a container's id. */
	/**
	 * Unless this is 0, allocations are sampled in place of `events`, once in so many bytes on
	 * average; 1 takes every call. It needs UNSPOOL_LIVE_FROM_EXEC, and the program has to be
	 * started with unspool_live_environment().
	 */
	uint64_t heap;
	const char *program; /**< With `heap`: what execvp() will get, to refuse an unfit one. */
	/**
	 * KEY=VALUE for every sample, ending with NULL. Unless the list itself is NULL, samples
	 * also get the labels "host" and "process".
	 */
	const char *const *labels;
};

/**
 * Starts sampling, and gives a recording that is read like any other. It ends at unspool_stop(),
 * after its duration, or when all of `pids` have exited. Start reading it at once: samples wait in
 * memory until then. `open_opts` may be NULL. No system setting is changed; where one is in the
 * way, the error says which.
 */
UNSPOOL_API struct unspool_error *unspool_open_live(const struct unspool_live_opts *opts,
						    const struct unspool_open_opts *open_opts,
						    struct unspool_recording **out);

/**
 * The variables that the recorded program has to get, each as NAME=VALUE. The list ends with NULL,
 * and lives as long as the recording. It is empty unless the heap is sampled, or there is no
 * BPF to read Python's frames with.
 */
UNSPOOL_API const char *const *unspool_live_environment(const struct unspool_recording *recording);

/**
 * Ends a live recording; what was sampled until now is still read. It does nothing to any other
 * recording. Any thread may call it, and so may a signal handler.
 */
UNSPOOL_API void unspool_stop(struct unspool_recording *recording);

/** The last seconds of a live recording. */
struct unspool_window;

struct unspool_watch_opts {
	size_t size;
	uint64_t span; /**< Of the window, in nanoseconds; five seconds by default. */
	/**
	 * Comes two to five times a second on the calling thread, and again at the end. `window`
	 * lives until it returns. Non-zero ends the watch with UNSPOOL_ERROR_STOPPED.
	 */
	int (*update)(void *context, struct unspool_window *window, int is_last);
	void *context;
};

/** Reads a live recording as it is made, and uses it up. */
UNSPOOL_API struct unspool_error *unspool_watch(struct unspool_recording *recording,
						const struct unspool_watch_opts *opts);

/**
 * As unspool_report(), for the samples in the window, as often as you like. It writes a table or
 * the whole tree, as text, and has no source lines or data addresses to sort by.
 */
UNSPOOL_API struct unspool_error *unspool_window_report(struct unspool_window *window,
							const struct unspool_report_opts *opts,
							FILE *out);

#endif
