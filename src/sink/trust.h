// Saying what limits the trust in a recording, in the same words and keys in every output.
#pragma once

#include "encode/json.h"
#include "profile/profile.h"

// Adds the keys "lost", "throttled", "damaged" and "blind_spot", and the shares that go with them.
void json_trust(struct json *json, const struct trust *trust);
// Adds the key "modes", which is null if they are unknown.
void json_modes(struct json *json, unsigned modes);
// Adds an event's "samples" and "weight", its "modes", and whether it "counts_samples".
void json_event_type_totals(struct json *json, const struct profile_event_type *event_type);

// For allocations that were sampled, adds lines that say how precise their figures are.
void add_precision(struct text *out, const struct profile_event_type *event_type);
// Adds the key "events", with the name, totals and unit of each that has samples.
void json_event_types(struct json *json, const struct profile *profile);

// The same for people: a line for each limit that there is.
struct trust_lines {
	struct {
		const char *key;
		char text[240];
	} at[4];
	size_t count;
};

struct trust_lines trust_lines(const struct trust *trust);
// Ends an event's heading with its limits, if it has any: "; lost 12 records (0.5%)".
void add_trust_summary(struct text *out, const struct profile *profile,
		       const struct profile_event_type *event_type);
