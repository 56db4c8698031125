// The samples of one event, added up by function, thread or any other mix of keys.
#pragma once

#include "model/read.h"
#include "profile/profile.h"

#define MAX_SORT_LABELS 4
#define MAX_SORT_KEY_LENGTH 255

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
	SORT_SYSCALL,
	SORT_WAKER,
	SORT_LABEL, // This is the first label that is sorted by, and the others follow it.
	SORT_KEY_COUNT = SORT_LABEL + MAX_SORT_LABELS,
};

struct sort_keys {
	enum sort_key at[SORT_KEY_COUNT];
	size_t count, label_count;
	char labels[MAX_SORT_LABELS][MAX_SORT_KEY_LENGTH + 1]; // Each is as it was given.
};

// `list` has commas; NULL means by symbol.
struct unspool_error *sort_keys_parse(struct sort_keys *keys, const char *list) MUST_CHECK;
const char *sort_key_name(const struct sort_keys *keys, enum sort_key key);
// Fails if a key was taken for a tracepoint's field, and no sample has it. `profile` may be NULL.
struct unspool_error *sort_keys_check_fields(const struct sort_keys *keys,
					     const struct profile *profile) MUST_CHECK;
// Gives the KEY of "label:KEY" or "field:KEY".
const char *sort_key_label(const struct sort_keys *keys, enum sort_key key);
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

struct rank {
	uint64_t key; // It is first, for sorting.
	const struct group *group;
};

struct groups {
	VEC(struct rank); // by falling self, then total
	VEC(struct group) all;
	struct table table;
	struct strings texts; // These are source lines and the values of labels.
};

// `groups` starts zeroed; free it even after a failure. False if memory ran out.
bool groups_build(struct groups *groups, const struct profile *profile, uint32_t event_type,
		  const struct sort_keys *keys) MUST_CHECK;
void groups_free(struct groups *groups);

// Adds what the group has for one of its keys, as it is in the recording.
void group_add_value(const struct groups *groups, const struct group *group,
		     const struct profile *profile, enum sort_key key, struct text *out);
