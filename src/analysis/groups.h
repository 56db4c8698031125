// The samples of one event, added up by function, thread or any other mix of keys.
#pragma once

#include "model/read.h"
#include "profile/profile.h"

enum sort_key {
	// Of a frame, so a sample counts towards the total of each that is on its stack.
	SORT_SYMBOL,
	SORT_DSO,
	SORT_SRCLINE,
	// Of a sample.
	SORT_COMM,
	SORT_PID,
	SORT_TID,
	SORT_CPU,
	SORT_SYMBOL_DADDR,
	SORT_KEY_COUNT,
};

struct sort_keys {
	enum sort_key at[SORT_KEY_COUNT];
	size_t count;
};

// `list` has commas; NULL means by symbol.
struct unspool_error *sort_keys_parse(struct sort_keys *keys, const char *list) MUST_CHECK;
const char *sort_key_name(enum sort_key key);
// What has to be kept to add up by these keys.
// Gives the `enum needs` of a profile that is to be grouped by these keys.
unsigned sort_keys_needs(const struct sort_keys *keys);

struct group {
	uint32_t values[SORT_KEY_COUNT]; // by key; 0 for those that are not used
	uint32_t aggregate, location;	 // the first that fell in it
	uint32_t last_aggregate;
	uint64_t self, total;
	uint64_t self_samples, total_samples;
	uint64_t calls; // that led into it, where a hardware trace tells
};

struct groups {
	VEC(struct group); // by falling self, then total
	struct table table;
	struct strings source_lines;
};

// `groups` starts zeroed; free it even after a failure. False if memory ran out.
bool groups_build(struct groups *groups, const struct profile *profile, uint32_t event_type,
		  const struct sort_keys *keys) MUST_CHECK;
void groups_free(struct groups *groups);

// Adds what the group has for one of its keys, as it is in the recording.
void group_add_value(const struct groups *groups, const struct group *group,
		     const struct profile *profile, enum sort_key key, struct text *out);
