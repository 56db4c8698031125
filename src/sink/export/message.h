// What pprof and OTLP share: each is one protobuf message of summed stacks, which may be all of a
// profile, or a part that is small enough for a store.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

// Each sample spells out its whole stack, so a small recording can ask for any size.
#define MAX_MESSAGE_SIZE GIB

struct message_part {
	size_t first, end;   // It is made of the aggregates in this range,
	uint32_t event_type; // and of this type, unless that is NONE.
	size_t max_size;
	uint64_t delay;	   // This is added to the time of day.
	const char *title; // This may be NULL.
};

// Fills the empty `message`. Gives up and returns false once that would be over the part's size.
// Ask memory_failure() afterwards.
typedef bool message_encoder(const struct profile *profile, const struct message_part *part,
			     struct text *message);

static inline bool part_takes(const struct message_part *part, const struct aggregate *aggregate)
{
	return part->event_type == NONE || aggregate->key.event_type == part->event_type;
}

// Whether nothing is left of a stack but an end that has no name, if that.
static inline bool is_bare_end(const struct profile *profile, uint32_t stack)
{
	return stack == NONE || (profile->stacks.nodes.at[stack].parent == NONE &&
				 !profile_names_of(profile, stack).count);
}

// Encodes the part's event type as one message.
struct unspool_error *encode_whole(message_encoder *encode, const struct profile *profile,
				   struct message_part part, struct text *message) MUST_CHECK;

// What a message says of one event type.
struct heading {
	struct text type; // This names the weight.
	char unit[16];
	const char *count_unit;
	uint64_t period; // This is 0 if the samples were not counted.
	uint64_t time;	 // This is in nanoseconds since 1970, and 0 if it is unknown.
	uint64_t duration;
	struct text limits; // It says what limits the trust in the profile, if anything does.
};

// `event_type` is NONE for an empty profile. Returns false if memory ran out.
bool heading_init(struct heading *heading, const struct profile *profile, uint32_t event_type,
		  uint64_t delay) MUST_CHECK;
void heading_free(struct heading *heading);
