// AMD IBS samples, added up by the place that they were taken at.
#pragma once

#include "profile/observed.h"
#include "source/ibs.h"

// What is added up: how many samples have each enum ibs_flag, and then these.
enum ibs_sum {
	SUM_SAMPLES = IBS_FLAG_COUNT,
	SUM_WEIGHT,
	SUM_ICACHE_KNOWN, // fetches whose CPU can be trusted to tell a miss
	SUM_LOAD_LATENCY,
	SUM_OP_LATENCY,
	SUM_TAG_TO_RETIRE,
	IBS_SUM_COUNT,
};

enum ibs_key {
	IBS_BY_SYMBOL,
	IBS_BY_ADDRESS,
	IBS_BY_SRCLINE,
	IBS_BY_DSO,
};

struct ibs_group {
	uint32_t event_type;
	enum raw_kind kind;
	uint32_t frame;	  // the first that fell in it
	uint64_t address; // of that frame, when it was first sampled
	uint32_t name;	  // in `names`
	uint64_t sums[IBS_SUM_COUNT];
};

struct ibs_groups {
	VEC(struct ibs_group); // by event type, then by falling samples
	struct strings names;
};

// It has a group for each frame of each event type. A zeroed one is empty.
struct ibs_places {
	VEC(struct ibs_group);
	struct table table;
	const struct input *input; // This is the last sample's.
	bool is_zen3;
};

// False if memory ran out.
bool ibs_places_add(struct ibs_places *places, const struct profile *profile,
		    const struct observed_sample *sample) MUST_CHECK;
void ibs_places_free(struct ibs_places *places);

// `groups` starts zeroed; free it even after a failure.
struct unspool_error *ibs_groups_build(struct ibs_groups *groups, const struct ibs_places *places,
				       const struct profile *profile, enum ibs_key key) MUST_CHECK;
void ibs_groups_free(struct ibs_groups *groups);

// The innermost function at the group's first frame.
static inline uint32_t ibs_group_function(const struct profile *profile,
					  const struct ibs_group *group)
{
	const struct names *names = &profile->names;
	return names->locations.at[names->frames.at[group->frame].first].function;
}
