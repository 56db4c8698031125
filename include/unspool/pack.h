// Packing a recording into a small perf.data that needs none of its binaries.
#ifndef UNSPOOL_PACK_H
#define UNSPOOL_PACK_H

#include <stdio.h>
#include <unspool/recording.h>

/** Set `size` to its sizeof; the rest is filled in. */
struct unspool_pack_result {
	size_t size;
	uint64_t samples;
	uint64_t lost;	/**< Records that the recorder dropped. */
	uint64_t bytes; /**< Of the packed file. */
};

enum unspool_pack_flags {
	UNSPOOL_PACK_UNCOMPRESSED = 1 << 0, /**< For other tools that were built without zstd. */
};

struct unspool_pack_opts {
	size_t size;
	uint64_t flags;
	struct unspool_pack_result *result; /**< May be NULL. */
};

/**
 * Writes what `unspool pack` does, and uses the recording up, which must not be a merged one. What
 * cannot be carried over is told in warnings. `opts` may be NULL.
 *
 * If the recording is live and `out` is a file at its start, the file can be read at any moment,
 * and also after a failure. Any other `out` gets its bytes at the end, by way of a temporary file.
 */
UNSPOOL_API struct unspool_error *unspool_pack(struct unspool_recording *recording,
					       const struct unspool_pack_opts *opts, FILE *out);

#endif
