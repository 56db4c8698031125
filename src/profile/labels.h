// Looking into the labels of an aggregate.
#pragma once

#include "base/text.h"
#include "profile/profile.h"

struct label_list {
	const struct profile_label *at;
	size_t count;
};

// `set` may be NONE.
static inline struct label_list profile_labels(const struct profile *profile, uint32_t set)
{
	if (set == NONE)
		return (struct label_list){ 0 };
	struct label_set found = profile->label_sets.at[set];
	return (struct label_list){ profile->labels.at + found.first, found.count };
}

// The first with that key, or NULL.
static inline const struct profile_label *label_list_find(struct label_list labels, uint32_t key)
{
	for (size_t i = 0; i < labels.count; i++)
		if (labels.at[i].key == key)
			return &labels.at[i];
	return NULL;
}

// The first value of that key, or NULL.
static inline const char *profile_label_value(const struct profile *profile,
					      struct label_list labels, const char *key)
{
	for (size_t i = 0; i < labels.count; i++)
		if (same_string(profile_string(profile, labels.at[i].key), key))
			return profile_string(profile, labels.at[i].value);
	return NULL;
}

// A key may have several values, which are shown as one with commas between them.
static inline void profile_add_label_value(const struct profile *profile, struct label_list labels,
					   uint32_t key, struct text *out)
{
	for (size_t i = 0, found = 0; i < labels.count; i++) {
		if (labels.at[i].key != key)
			continue;
		text_add_repeated(out, ',', found++ > 0);
		text_add_string(out, profile_string(profile, labels.at[i].value));
	}
}
