#include "sink/totals.h"

struct number_text samples_cell(const struct profile_event_type *event_type, uint64_t samples)
{
	return amount_text(event_type_amount(event_type, samples),
			   event_type->has_no_counts ? event_type->unit : UNIT_COUNT);
}

struct phrase_text samples_text(const struct profile_event_type *event_type, uint64_t samples)
{
	if (!event_type->has_no_counts)
		return counted_text(samples, event_type->noun);
	struct phrase_text result;
	snprintf(result.text, sizeof result.text, "weight %s",
		 samples_cell(event_type, samples).text);
	return result;
}

void add_event_type_totals(struct text *out, const struct profile_event_type *event_type)
{
	text_add_string(out, samples_text(event_type, event_type->samples).text);
	if (event_type->weight != event_type->samples)
		text_format(out, ", %s%s", weight_text(event_type->weight, event_type->unit).text,
			    event_type->unit == UNIT_COUNT ? " events" : "");
}
