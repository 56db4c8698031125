// What a filtered profile may still say of processes, since its outputs are passed on.
#pragma once

#include "model/read.h"
#include "profile/profile.h"

static inline bool filter_is_set(const struct filter *filter)
{
	return filter->picks_tasks || filter->picks_samples || filter->picks_times ||
	       filter->patterns.count;
}

// Whether a mark or a reading stays although its process has no samples. A mark has passed the
// filters of tasks by then.
static inline bool filter_keeps_without_samples(const struct filter *filter, enum event_kind kind)
{
	return filter->picks_tasks ? kind == EVENT_MARK : !filter->picks_samples;
}

// What an output may hold of a fact; NULL if nothing. The command is left out if no sample so far
// is of its program.
const char *profile_shared_fact(const struct profile *profile, const struct read *read,
				const struct fact *fact);
// Drops the marks and readings of the processes that the filters left out.
bool profile_drop_others(struct profile *profile, const struct filter *filter) MUST_CHECK;
