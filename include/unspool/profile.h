// A recording's sums as plain data, for programs that draw or judge a profile themselves.
//
// All of it lives until the recording is closed and never changes, so any thread may read it. Its
// parts refer to each other by index.
#ifndef UNSPOOL_PROFILE_H
#define UNSPOOL_PROFILE_H

#include <unspool/recording.h>

enum unspool_unit {
	UNSPOOL_UNIT_COUNT = 0,
	UNSPOOL_UNIT_NANOSECONDS = 1,
	UNSPOOL_UNIT_BYTES = 2,
};

/** One for each name in each file. */
struct unspool_function {
	const char *name, *module;
	const char *symbol; /**< The linker's name for it, or for one of its overloads. */
};

/**
 * A stack: one address, and the stack that called it. Callers come before their callees. A root
 * has no code: its only frame is "[truncated]", or it has none.
 */
struct unspool_node {
	const struct unspool_node *caller; /**< NULL for a root. */
	/** Innermost first; there are several where calls were inlined. Their `address` is 0. */
	const struct unspool_frame *const *frames;
	const uint32_t *functions; /**< For each frame, an index into the profile's. */
	size_t frame_count;
	const char *truncated; /**< As in a sample. */
	uint32_t id;	       /**< Its index in the profile. */
};

/** A thread under one name. */
struct unspool_thread {
	const char *comm, *name, *process_name;
	int32_t pid, tid; /**< -1 if unknown. */
};

/** All samples of an event with the same stack, thread and labels. */
struct unspool_stack_sum {
	uint32_t stack_id; /**< An index into `nodes`. */
	uint32_t thread;
	uint64_t samples, weight;
	const struct unspool_label *labels;
	size_t label_count;
};

/** `self` is the weight in the function itself, and `total` that in and below it. */
struct unspool_function_sum {
	uint64_t self, total; /**< Recursion counts once. */
	uint64_t self_samples, total_samples;
	uint32_t function;
};

struct unspool_event {
	const char *name;
	uint64_t samples, weight;
	uint32_t unit;	  /**< Of its weights: an `enum unspool_unit`. */
	int32_t exponent; /**< A weight of 1 stands for ten to this power. It is nearly always 0. */
	/** Zero if the input has only weights, as folded stacks do: `samples` then repeats them. */
	uint32_t counts_samples;
	const struct unspool_stack_sum *const *stacks; /**< In order of first appearance. */
	size_t stack_count;
	const struct unspool_function_sum *const *functions; /**< By falling `self`. */
	size_t function_count;
};

/** One reason why stacks, names or samples are missing, as `unspool doctor --json` has it. */
struct unspool_finding {
	const char *cause, *title, *meaning, *fix;
	const char *command; /**< Carries out the fix; NULL if there is none. */
	uint64_t samples;
	double percent;		     /**< Not a number if nothing says how much is missing. */
	const char *const *binaries; /**< The paths concerned, most samples first. */
	size_t binary_count;
};

/** How much of the run the profile shows. */
struct unspool_trust {
	uint64_t samples;	    /**< Of all events. The next three are parts of these. */
	uint64_t whole;		    /**< Have all of their stack. */
	uint64_t named;		    /**< Have a name for the sampled function. */
	uint64_t fully_named;	    /**< Have a name for every frame. */
	uint64_t lost;		    /**< Records that the recorder dropped. */
	uint64_t throttled_samples; /**< About so many were missed while the kernel paused. */
	/** About so many were in damaged parts; infinite if nothing says how many. */
	double damaged_samples;
	const char *blind_spot; /**< A part of the run that the recorder could not see, or NULL. */
};

struct unspool_profile {
	const struct unspool_event *const *events; /**< Those that the filter lets through. */
	size_t event_count;
	const struct unspool_node *const *nodes;
	size_t node_count;
	const struct unspool_function *const *functions;
	size_t function_count;
	const struct unspool_thread *const *threads; /**< Those that have samples. */
	size_t thread_count;
	const struct unspool_finding *const *findings; /**< Most samples first. */
	size_t finding_count;
	const struct unspool_trust *trust;
	uint64_t first_time, last_time; /**< Of all samples, in nanoseconds; 0 if unknown. */
};

struct unspool_profile_opts {
	size_t size;
	uint64_t flags; /**< UNSPOOL_READ_LINES. */
};

/**
 * Uses the recording up. `opts` may be NULL. After unspool_gather(), `*out` is NULL until
 * unspool_run() sets it.
 */
UNSPOOL_API struct unspool_error *unspool_read_profile(struct unspool_recording *recording,
						       const struct unspool_profile_opts *opts,
						       const struct unspool_profile **out);

#endif
