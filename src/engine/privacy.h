// What a filtered profile may still say of processes, since its outputs are passed on.
#pragma once

#include "profile/profile.h"

bool profile_is_filtered(const struct profile *profile);
// What an output may hold of a fact; NULL if nothing. The command is left out if no sample so far
// is of its program.
const char *profile_shared_fact(const struct profile *profile, const struct fact *fact);
// Whether a mark or a reading stays although its process has no samples. A mark has passed the
// filters of tasks by then.
bool profile_keeps_without_samples(const struct profile *profile, enum event_kind kind);
// Drops the marks and readings of the processes that the filters left out.
bool profile_drop_others(struct profile *profile) MUST_CHECK;
