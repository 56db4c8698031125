// The sums of an event type, as people read them.
#pragma once

#include "encode/terminal.h"
#include "profile/profile.h"

// Gives "1,234 samples", or "weight 12.5" if the event has no counts.
struct phrase_text samples_text(const struct profile_event_type *event_type, uint64_t samples);
// Gives the same without words, for a column.
struct number_text samples_cell(const struct profile_event_type *event_type, uint64_t samples);
// Adds "1,234 samples", and then their weight if that says more.
void add_event_type_totals(struct text *out, const struct profile_event_type *event_type);
