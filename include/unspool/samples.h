// Making a recording of one's own samples, which every output then takes like any other.
#ifndef UNSPOOL_SAMPLES_H
#define UNSPOOL_SAMPLES_H

#include <unspool/profile.h>
#include <unspool/unwind.h>

/** Give just one of `snapshot`, `addresses` and `names`. */
struct unspool_own_sample {
	size_t size;
	const char *event; /**< "samples" by default. */
	uint64_t unit;	   /**< An `enum unspool_unit`, the same for all samples of the event. */
	uint64_t time;	   /**< In nanoseconds, and never before that of the last sample. */
	uint64_t count;	   /**< How many samples it stands for; 0 means 1. */
	uint64_t weight;   /**< Of them all; 0 means the count. */
	int32_t pid, tid;  /**< 0 if unknown. The thread is then the process's first. */
	const char *comm;  /**< "[unknown]" by default. */
	const struct unspool_label *labels; /**< At most 64. */
	size_t label_count;

	const struct unspool_maps *maps;	 /**< For `snapshot` and `addresses`. */
	const struct unspool_snapshot *snapshot; /**< It is unwound at once. */
	const uint64_t *addresses; /**< The sampled instruction, and then return addresses. */
	const char *const *names;  /**< Of functions, innermost first. */
	size_t depth;		   /**< Of `addresses` or `names`. */
};

/**
 * Adds a sample to a recording that has not been read, such as one from unspool_create(). Nothing
 * that it points to is needed afterwards, the maps included. This is a use of their unwinder.
 *
 * Frames are named when the recording is read, from the files that its options lead to.
 * A sample that is refused leaves the recording as it was.
 */
UNSPOOL_API struct unspool_error *unspool_add_sample(struct unspool_recording *recording,
						     const struct unspool_own_sample *sample);

#endif
