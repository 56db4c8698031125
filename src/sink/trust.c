#include "sink/trust.h"

#include <math.h>

#include "encode/terminal.h"

void json_trust(struct json *json, const struct trust *trust)
{
	uint64_t throttled = trust->throttling.missed_samples;
	json_unsigned(json, "lost", trust->lost);
	json_percent(json, "lost_percent", trust_percent(trust, (double)trust->lost));
	json_unsigned(json, "throttled", throttled);
	json_percent(json, "throttled_percent", trust_percent(trust, (double)throttled));
	json_unsigned(json, "throttled_nanoseconds", trust->throttling.nanoseconds);
	json_bool(json, "damaged", trust->is_damaged);
	json_percent(json, "damaged_percent", trust_percent(trust, trust->damaged_samples));
	json_string(json, "blind_spot", trust->blind_spot);
}

void json_modes(struct json *json, unsigned modes)
{
	if (!modes)
		return json_null(json, "modes");
	json_open_array(json, "modes");
	if (modes & SAMPLED_USER)
		json_string(json, NULL, "user");
	if (modes & SAMPLED_KERNEL)
		json_string(json, NULL, "kernel");
	json_close_array(json);
}

// With a sample every R bytes, an estimate of B bytes has a variance of at most B times R. This is
// how far off `share` of the total can be, in percent of itself and with 95% confidence.
static double margin_percent(const struct profile_event_type *event_type, double share)
{
	return 100 * 1.96 *
	       sqrt((double)event_type->sampling_bytes / (share * (double)event_type->weight));
}

static bool has_margin(const struct profile_event_type *event_type)
{
	return event_type->sampling_bytes > 1 && event_type->unit == UNIT_BYTES &&
	       event_type->weight;
}

void add_precision(struct text *out, const struct profile_event_type *event_type)
{
	if (event_type->sampling_bytes > 1)
		text_format(out, "Estimated from a sample every %s on average.\n",
			    weight_text(event_type->sampling_bytes, UNIT_BYTES).text);
	if (has_margin(event_type))
		text_format(out,
			    "With 95%% confidence the bytes are within %.1f%%, and a tenth of them "
			    "within %.1f%%.\n",
			    margin_percent(event_type, 1), margin_percent(event_type, 0.1));
}

void json_event_type_totals(struct json *json, const struct profile_event_type *event_type)
{
	json_decimal(json, "samples", event_type_amount(event_type, event_type->samples));
	json_decimal(json, "weight", event_type_amount(event_type, event_type->weight));
	json_bool(json, "counts_samples", !event_type->has_no_counts);
	json_modes(json, event_type->modes);
	if (event_type->sampling_bytes)
		json_unsigned(json, "sampling_bytes", event_type->sampling_bytes);
	if (has_margin(event_type))
		json_percent(json, "margin_percent", margin_percent(event_type, 1));
}

void json_event_types(struct json *json, const struct profile *profile)
{
	json_open_array(json, "events");
	vec_for_each(event_type, &profile->event_types) {
		if (!event_type->samples)
			continue;
		json_open_object(json, NULL);
		json_string(json, "name", event_type->name);
		json_event_type_totals(json, event_type);
		json_string(json, "unit", unit_name(event_type->unit));
		json_close_object(json);
	}
	json_close_array(json);
}

static PRINTF_LIKE(3, 4) void add_line(struct trust_lines *lines, const char *key,
				       const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	lines->at[lines->count].key = key;
	vsnprintf(lines->at[lines->count++].text, sizeof lines->at->text, format, arguments);
	va_end(arguments);
}

struct trust_lines trust_lines(const struct trust *trust)
{
	struct trust_lines lines = { 0 };
	const struct throttling *throttling = &trust->throttling;
	if (trust->lost)
		add_line(&lines, "lost", "%s (%.2f%%)", counted_text(trust->lost, "record").text,
			 trust_percent(trust, (double)trust->lost));
	if (throttling->pauses)
		add_line(&lines, "throttled", "%s for %s, missing about %s (%.2f%%)",
			 counted_text(throttling->pauses, "time").text,
			 weight_text(throttling->nanoseconds, UNIT_NANOSECONDS).text,
			 counted_text(throttling->missed_samples, "sample").text,
			 trust_percent(trust, (double)throttling->missed_samples));
	if (isinf(trust->damaged_samples))
		add_line(&lines, "damaged", "with an unknown share missing");
	else if (trust->is_damaged)
		add_line(&lines, "damaged", "with about %.2f%% missing",
			 trust_percent(trust, trust->damaged_samples));
	if (trust->blind_spot)
		add_line(&lines, "incomplete", "since %s", trust->blind_spot);
	return lines;
}

void add_trust_summary(struct text *out, const struct profile *profile,
		       const struct profile_event_type *event_type)
{
	struct trust trust = profile_trust(profile);
	trust.throttling = event_type->throttling;
	struct trust_lines lines = trust_lines(&trust);
	for (size_t i = 0; i < lines.count; i++) {
		text_format(out, "; %s ", lines.at[i].key);
		text_add_printable(out, lines.at[i].text);
	}
}
