// What the user should know of a read as a whole.
#include <inttypes.h>

#include "engine/engine.h"
#include "model/event_name.h"
#include "pt/trace.h"

#define MAX_UNTOLD_DOUBT 0.05

struct unspool_error *engine_check_wanted_events(const struct engine *engine)
{
	const struct profile *profile = engine->profile;
	vec_for_each(wanted, &engine->filter.events) {
		CLEANUP(text_free) struct text known = { 0 };
		bool is_found = false;
		vec_for_each(input, &engine->inputs)
			vec_for_each(event_type, &(*input)->event_types)
				is_found |= event_name_matches(event_type->name, *wanted);
		vec_for_each(event_type, &profile->event_types)
			text_format(&known, "%s%s", known.size ? ", " : "", event_type->name);
		if (!is_found)
			return error_new(UNSPOOL_ERROR_NOT_FOUND,
					 "%s: has no event '%s'; it has: %s",
					 engine->inputs.at[0]->name, *wanted,
					 known.size && text_string(&known) ? known.at : "none");
	}
	return NULL;
}

static void explain_emptiness(const struct engine *engine)
{
	const struct profile *profile = engine->profile;
	uint64_t recorded = 0;
	vec_for_each(input, &engine->inputs)
		vec_for_each(event_type, &(*input)->event_types)
			recorded += event_type->samples;
	const char *name = engine->inputs.at[0]->name;
	const struct recording_clock *clock = &engine->inputs.at[0]->origin.clock;
	if (!recorded)
		notify_warning(&engine->notifier, "%s: has no samples", name);
	else if (wall_range_is_set(&engine->filter.wall))
		notify_warning(
			&engine->notifier,
			"%s: no sample passes the filters; those that were read are from %s to %s",
			name, wall_time_text(clock_unix_time(clock, profile->first_time)).text,
			wall_time_text(clock_unix_time(clock, profile->last_time)).text);
	else if (engine->options.time)
		notify_warning(
			&engine->notifier,
			"%s: no sample passes the filters; the samples are from %.6f to %.6f, "
			"and +SECONDS counts from the first",
			name, (double)profile->first_time / NS_PER_SECOND,
			(double)profile->last_time / NS_PER_SECOND);
	else
		notify_warning(&engine->notifier, "%s: no sample passes the filters", name);
}

static void warn_of_losses(const struct engine *engine)
{
	const struct profile *profile = engine->profile;
	vec_for_each(input, &engine->inputs)
		if ((*input)->lost)
			notify_warning(&engine->notifier,
				       "%s: the recorder lost %" PRIu64 " records", (*input)->name,
				       (*input)->lost);
	vec_for_each(event_type, &profile->event_types) {
		if (event_type->weight == UINT64_MAX)
			notify_warning(&engine->notifier,
				       "the weights of %s fill 64 bits, so later ones are left out",
				       event_type->name);
		if (event_type->throttling.pauses && !event_type->is_filtered_out)
			notify_warning(&engine->notifier,
				       "the kernel throttled %s, which missed about %" PRIu64
				       " samples",
				       event_type->name, event_type->throttling.missed_samples);
	}
}

// The profile itself cannot show this, since --focus has dropped those stacks.
static void warn_of_doubtful_matches(const struct engine *engine)
{
	vec_for_each(event_type, &engine->profile->event_types) {
		const struct matched_samples *matched = &event_type->matched;
		if (matched->doubtful > MAX_UNTOLD_DOUBT * matched->all)
			notify_warning(
				&engine->notifier,
				"%.1f%% of %s lacks callers or names that --focus or --ignore "
				"might match; `unspool doctor` says why",
				100 * matched->doubtful / matched->all, event_type->name);
	}
}

void engine_warn(const struct engine *engine)
{
	unsigned needs = engine->read.needs;
	bool is_examined = needs & NEED_STACKS, has_undecoded_trace = false;
	for_each_sink(sink, engine, trace)
		is_examined = true;
	if (!is_examined)
		return;
	modules_warn(&engine->modules, &engine->notifier);
	warn_of_losses(engine);
	warn_of_doubtful_matches(engine);
	vec_for_each(input, &engine->inputs)
		has_undecoded_trace |= input_has_trace(*input) && !(needs & NEED_DECODED_TRACES);
	if (needs & NEED_STACKS && !engine->has_samples && !has_undecoded_trace)
		explain_emptiness(engine);
}
