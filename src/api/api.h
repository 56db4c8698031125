// What the files that implement the public calls share.
#pragma once

#include <unspool/unspool.h>

#include "engine/engine.h"

// What one call wants of a read.
struct output {
	struct sink *sink;
	struct text text;      // Its `sink` is the caller's stream, if there is one.
	bool points_to_doctor; // A profile that is much flawed gets a warning.
	// pack fills in the first, which is copied to the second once all has gone well.
	struct unspool_pack_result packed, *wanted_packed;
};

struct unspool_recording {
	struct engine engine;
	bool is_gathering;
	VEC(struct output *) outputs; // These wait for the read.
	const struct input *live;     // This is the input that is being sampled, or NULL.
	struct input *own;	      // This one has the caller's own samples, or is NULL.

	// The caller has been given pointers into these.
	VEC(const struct profile *) profiles;
	VEC(const char *) build_ids; // The index is a module's id. NULL is not looked up yet.
	struct arena arena;
};

// outputs.c

// Starts an output to `stream`, which may be NULL. Pass it on to output_submit().
struct unspool_error *output_new(FILE *stream, struct output **out) MUST_CHECK;
// Takes over an output whose sink has been made, or has failed to be with `error`. Unless the
// recording is gathering outputs, it is read now.
struct unspool_error *output_submit(struct unspool_recording *recording, struct output *output,
				    struct unspool_error *error) MUST_CHECK;
void outputs_free(struct unspool_recording *recording);
// Fails for a call that needs a read to itself, if the recording is gathering outputs.
struct unspool_error *check_not_gathering(const struct unspool_recording *recording,
					  const char *call) MUST_CHECK;

// frames.c

// Keeps a profile, and so its strings, until the recording is closed. False if memory ran out.
bool recording_hold(struct unspool_recording *recording, const struct profile *profile) MUST_CHECK;
// Describes one location of a frame of a held profile.
struct unspool_frame public_frame(struct unspool_recording *recording,
				  const struct profile *profile, const struct location *location,
				  const struct frame *frame);
// Gives the word for why a stack is truncated, or NULL.
const char *public_truncation(enum stack_end end);

// api.c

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
