// What the files that implement the public calls share.
#pragma once

#include <unspool/unspool.h>

#include "engine/engine.h"

struct unspool_recording {
	struct engine engine;
};

// Reads the recording into one sink, and frees that. With `points_to_doctor`, a profile that is
// much flawed gets a warning.
struct unspool_error *recording_feed(struct unspool_recording *recording, struct sink *sink,
				     bool points_to_doctor) MUST_CHECK;

// Copies a caller's options, which may be NULL, or be of an older or a newer release. Fields that
// the caller does not know become zero; those that we do not know have to be zero.
struct unspool_error *copy_sized(void *ours, size_t our_size, const void *theirs) MUST_CHECK;

#define COPY_OPTIONS(ours, theirs) copy_sized(ours, sizeof *(ours), theirs)

// A flag that we do not know is refused, so that a later release can give it a meaning.
struct unspool_error *check_flags(uint64_t flags, uint64_t known) MUST_CHECK;

#define COPY_FLAGGED_OPTIONS(ours, theirs, known) \
	(COPY_OPTIONS(ours, theirs) ?: check_flags((ours)->flags, known))
#define FLAGS_UP_TO(last) (UINT64_C(2) * (last)-1)
#define OPEN_FLAGS FLAGS_UP_TO(UNSPOOL_KEEP_PRIVATE)
