#include "sink/export/message.h"

#include <ctype.h>

#include "encode/terminal.h"
#include "sink/trust.h"

struct unspool_error *encode_whole(message_encoder *encode, const struct profile *profile,
				   struct message_part part, struct text *message)
{
	part.end = profile->aggregates.count;
	part.max_size = MAX_MESSAGE_SIZE;
	bool fits = encode(profile, &part, message);
	TRY_ALLOC(!memory_failure() && !message->failure);
	return fits ? NULL
		    : error_new(UNSPOOL_ERROR_UNSUPPORTED,
				"%s: its stacks are too large for this format; choose fewer with a "
				"filter",
				profile->sources.at->name);
}

// Pyroscope and Parca know CPU time as "cpu", and join type names with colons.
static void add_weight_type(const struct profile_event_type *event_type, struct text *type)
{
	const char *name = event_type->name;
	if (event_type->unit == UNIT_NANOSECONDS &&
	    (starts_with(name, "cpu-clock") || starts_with(name, "task-clock")))
		name = "cpu";
	else if (!*name || same_string(name, "samples"))
		name = "weight";
	for (const char *at = name; *at; at++)
		text_add_char(type, isascii(*at) && isalnum(*at) ? *at : '_');
}

// 0 unless all sources tell the time of day, and their times are on one clock.
static uint64_t time_of_first_sample(const struct profile *profile)
{
	uint64_t first = clock_unix_time(&profile->sources.at->clock, profile->first_time);
	vec_for_each(source, &profile->sources) {
		uint64_t time = clock_unix_time(&source->clock, profile->first_time);
		if (MAX(time, first) - MIN(time, first) > NS_PER_SECOND)
			return 0;
	}
	return first;
}

// Profiles of sums say what they cover. As when pprof merges them, their durations add up.
static void set_times(struct heading *heading, const struct profile *profile, uint64_t delay)
{
	uint64_t start = UINT64_MAX, duration = profile->last_time - profile->first_time;
	vec_for_each(source, &profile->sources) {
		start = MIN(start, clock_unix_time(&source->clock, 0));
		duration = saturating_add(duration, source->clock.duration);
	}
	start = profile->first_time ? time_of_first_sample(profile) : start;
	heading->time = start && start <= INT64_MAX - delay ? start + delay : 0;
	heading->duration = MIN(duration, INT64_MAX);
}

bool heading_init(struct heading *heading, const struct profile *profile, uint32_t event_type,
		  uint64_t delay)
{
	const struct profile_event_type *type = event_type == NONE
							? &(struct profile_event_type){ .name = "" }
							: &profile->event_types.at[event_type];
	*heading = (struct heading){ .count_unit = type->exponent ? heading->unit : "count" };
	add_weight_type(type, &heading->type);
	// There are only integers, so the unit says what one stands for.
	if (type->exponent)
		snprintf(heading->unit, sizeof heading->unit, "1e%d", type->exponent);
	else
		snprintf(heading->unit, sizeof heading->unit, "%s", unit_name(type->unit));
	if (type->samples && !type->has_no_counts)
		heading->period = MIN(type->weight / type->samples, INT64_MAX);
	set_times(heading, profile, delay);
	CLEANUP(text_free) struct text summary = { 0 };
	add_trust_summary(&summary, profile, type);
	if (summary.size && text_string(&summary))
		text_add_string(&heading->limits, summary.at + strlen("; "));
	return !summary.failure && text_string(&heading->type) && text_string(&heading->limits);
}

void heading_free(struct heading *heading)
{
	text_free(&heading->type);
	text_free(&heading->limits);
}
