// What the files that implement the public calls share.
#pragma once

#include <unspool/unspool.h>

#include "profile/profile.h"

// The public handle is the profile that it will become.
static inline struct profile *profile_of(struct unspool_recording *recording)
{
	return (struct profile *)recording;
}

// Copies a caller's options, which may be NULL, or be of an older or a newer release. Fields that
// the caller does not know become zero; those that we do not know have to be zero.
struct unspool_error *copy_sized(void *ours, size_t our_size, const void *theirs) MUST_CHECK;

#define COPY_OPTIONS(ours, theirs) copy_sized(ours, sizeof *(ours), theirs)

// Ends a public call that wrote to `out`: flushes it if all went well, and frees it.
struct unspool_error *finish_output(struct text *out, struct unspool_error *error) MUST_CHECK;
