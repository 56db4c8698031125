// Loading a profile from all of its inputs, and saying what the user should know about the result.
#include <inttypes.h>

#include "analysis/doctor/diagnosis.h"
#include "engine/pipeline.h"
#include "engine/privacy.h"
#include "model/event_name.h"

static struct unspool_error *check_wanted_events(const struct profile *profile)
{
	vec_for_each(wanted, &profile->filter.events) {
		CLEANUP(text_free) struct text known = { 0 };
		bool is_found = false;
		vec_for_each(input, &profile->inputs)
			vec_for_each(event_type, &(*input)->event_types)
				is_found |= event_name_matches(event_type->name, *wanted);
		vec_for_each(event_type, &profile->event_types)
			text_format(&known, "%s%s", known.size ? ", " : "", event_type->name);
		if (!is_found)
			return error_new(UNSPOOL_ERROR_NOT_FOUND,
					 "%s: has no event '%s'; it has: %s",
					 profile->inputs.at[0]->name, *wanted,
					 known.size && text_string(&known) ? known.at : "none");
	}
	return NULL;
}

static void explain_emptiness(const struct profile *profile)
{
	uint64_t recorded = 0;
	vec_for_each(event_type, &profile->event_types)
		if (event_type->samples)
			return;
	vec_for_each(input, &profile->inputs)
		vec_for_each(event_type, &(*input)->event_types)
			recorded += event_type->samples;
	const char *name = profile->inputs.at[0]->name;
	if (!recorded)
		notify_warning(&profile->notifier, "%s: has no samples", name);
	else if (profile->options.time)
		notify_warning(
			&profile->notifier,
			"%s: no sample passes the filters; the samples are from %.6f to %.6f, "
			"and +SECONDS counts from the first",
			name, (double)profile->first_time / NS_PER_SECOND,
			(double)profile->last_time / NS_PER_SECOND);
	else
		notify_warning(&profile->notifier, "%s: no sample passes the filters", name);
}

static struct unspool_error *load(struct profile *profile)
{
	TRY_ALLOC(profile->pool = pool_new(MIN(profile->options.threads, UINT32_MAX)));
	vec_for_each(input, &profile->inputs)
		TRY(pipeline_run(profile, *input));
	TRY(check_wanted_events(profile));
	TRY_ALLOC(profile_drop_others(profile));
	notify_progress(&profile->notifier, "naming", 0, 0);
	TRY_ALLOC(
		names_update(&profile->names, &profile->stacks, &profile->modules, profile->pool));
	return NULL;
}

static void show_downloads(void *context)
{
	struct profile *profile = context;
	finder_show_progress(profile->modules.finder, &profile->notifier);
}

struct unspool_error *profile_load(struct profile *profile, const struct plan *plan)
{
	TRY(profile_use_inputs(profile));
	profile->plan = *plan;
	profile->modules.detail =
		(profile->options.flags & UNSPOOL_NO_INLINE ? 0 : DETAIL_INLINES) |
		(plan->wants_lines ? DETAIL_LINES : 0);
	struct ticker before = waiting_set_ticker((struct ticker){ show_downloads, profile });
	struct unspool_error *error = error_for_caller(load(profile));
	waiting_set_ticker(before);
	notify_progress(&profile->notifier, NULL, 0, 0);
	if (error)
		return error;
	modules_warn(&profile->modules, &profile->notifier);
	vec_for_each(input, &profile->inputs)
		if ((*input)->lost)
			notify_warning(&profile->notifier,
				       "%s: the recorder lost %" PRIu64 " records", (*input)->name,
				       (*input)->lost);
	vec_for_each(event_type, &profile->event_types) {
		if (event_type->weight == UINT64_MAX)
			notify_warning(&profile->notifier,
				       "the weights of %s fill 64 bits, so later ones are left out",
				       event_type->name);
		if (event_type->throttling.pauses && !event_type->is_filtered_out)
			notify_warning(&profile->notifier,
				       "the kernel throttled %s, which missed about %" PRIu64
				       " samples",
				       event_type->name, event_type->throttling.missed_samples);
	}
	if (plan->wants_only_traces || profile->has_passed_on_trace)
		return NULL;
	explain_emptiness(profile);
	if (!plan->is_diagnosis)
		diagnosis_warn(profile);
	return NULL;
}
