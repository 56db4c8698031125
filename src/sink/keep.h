// A sink that keeps the profile, for whatever wants it after the read.
#pragma once

#include "model/sink.h"
#include "profile/profile.h"

struct keep_sink {
	struct sink sink;
	const struct profile *profile; // This is the last that was flushed. The caller releases it.
};

static inline struct unspool_error *keep_profile(struct sink *sink, const struct profile *profile,
						 bool is_last)
{
	if (is_last)
		container_of(sink, struct keep_sink, sink)->profile = profile_hold(profile);
	return NULL;
}

static inline struct keep_sink keep_sink(unsigned needs)
{
	return (struct keep_sink){ { NEEDS_OF_A_PROFILE | needs, .flush = keep_profile } };
}

static inline void keep_sink_free(struct keep_sink *keeper)
{
	profile_release(keeper->profile);
}
