// Finds a profile's event types by what they measure, since there can be too many to try each.
#pragma once

#include "profile/profile.h"

// Modifiers, as in "cycles:u", count: they change what is measured.
bool is_same_measure(const struct profile_event_type *a, const struct profile_event_type *b);

// A zeroed one is empty. The names of its event types have to outlive it.
struct measures {
	VEC(struct measure) all;
	VEC(struct measure_member) members;
	struct table table;
};

// The event type comes after those of its measure that were added before. False if memory ran out.
bool measures_add(struct measures *measures, const struct profile *profile, uint32_t event_type)
	MUST_CHECK;
// The first event type that measures the same as `wanted`, or NONE.
uint32_t measures_find(const struct measures *measures, const struct profile_event_type *wanted);
// The same, but it is not found again.
uint32_t measures_take(struct measures *measures, const struct profile_event_type *wanted);
void measures_free(struct measures *measures);
