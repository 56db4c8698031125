// Filling a profile. A call that gives a number gives NONE if memory ran out.
#pragma once

#include "profile/profile.h"

// Makes an empty profile with one holder, whose frames will be named in this style and with this
// `enum detail`. NULL if memory ran out.
struct profile *profile_new(const struct modules *modules, enum demangle_style style,
			    unsigned detail);
// Makes an empty one with the event types of `model`, under the same numbers.
struct profile *profile_new_like(const struct profile *model);
// Adds the stacks, names and sums of a sealed profile from the same read, but not its timeline.
// False if memory ran out.
bool profile_merge(struct profile *profile, const struct profile *more) MUST_CHECK;

uint32_t profile_add_task(struct profile *profile, int32_t pid, int32_t tid,
			  struct task_names names, bool is_filtered_out);
uint32_t profile_add_labels(struct profile *profile, const struct label *labels, size_t count);
// Adds a label set of a profile, which may be this one. It is NONE too if no label is left.
uint32_t profile_copy_labels(struct profile *profile, const struct profile *from, uint32_t set,
			     bool with_fields);
// The source's list of facts is copied.
bool profile_add_source(struct profile *profile, struct profile_source source) MUST_CHECK;

static inline uint64_t aggregate_hash(const struct aggregate_key *key)
{
	uint64_t hash = hash_pair(key->stack, key->task);
	hash = hash_mix(hash, (uint64_t)key->event_type << 32 | key->labels);
	return hash_mix(hash, (uint64_t)key->data << 32 | (uint32_t)key->cpu);
}

// An event type's totals stop where 64 bits do, so no sum of its aggregates can wrap.
static inline void profile_add_at_aggregate(struct profile *profile, uint32_t index,
					    uint64_t samples, uint64_t weight)
{
	struct aggregate *aggregate = &profile->aggregates.at[index];
	struct profile_event_type *event_type = &profile->event_types.at[aggregate->key.event_type];
	samples = MIN(samples, UINT64_MAX - event_type->samples);
	weight = MIN(weight, UINT64_MAX - event_type->weight);
	aggregate->samples += samples;
	aggregate->weight += weight;
	event_type->samples += samples;
	event_type->weight += weight;
}

// Adds to the aggregate with that key, and to its event type's totals.
uint32_t profile_add_to_aggregate(struct profile *profile, const struct aggregate_key *key,
				  uint64_t samples, uint64_t weight);
