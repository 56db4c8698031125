// Recording for ever: a folder with a packed file for each period. unspool_open() takes the folder.
#ifndef UNSPOOL_SEGMENTS_H
#define UNSPOOL_SEGMENTS_H

#include <unspool/pack.h>

/** A folder that is ours to write segments to. */
struct unspool_segments;

struct unspool_segments_opts {
	size_t size;
	uint64_t flags;	 /**< These are `enum unspool_pack_flags`. */
	uint64_t period; /**< Of a segment, in nanoseconds; a minute by default. */
	uint64_t keep;	 /**< The oldest segments are deleted past so many bytes; 0 keeps all. */
};

/** Makes the folder if need be. Fails if another recorder has it. `opts` may be NULL. */
UNSPOOL_API struct unspool_error *unspool_segments_open(const char *path,
							const struct unspool_segments_opts *opts,
							struct unspool_segments **out);

/**
 * Writes a live recording that has no filters, until it ends, and uses it up. While the disk is
 * full, samples are counted as lost, with a warning. `result` is of all segments, and may be NULL.
 */
UNSPOOL_API struct unspool_error *unspool_segments_write(struct unspool_segments *segments,
							 struct unspool_recording *recording,
							 struct unspool_pack_result *result);

/** Ends the present segment early. Any thread may call it, and so may a signal handler. */
UNSPOOL_API void unspool_segments_cut(struct unspool_segments *segments);

/** Accepts NULL. */
UNSPOOL_API void unspool_segments_close(struct unspool_segments *segments);

#endif
