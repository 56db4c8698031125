#include "profile/profile.h"

// An event is nearly empty if another has this many times its samples.
#define MINOR_RATIO 10

uint64_t profile_most_samples(const struct profile *profile)
{
	uint64_t most = 0;
	vec_for_each(event_type, &profile->event_types)
		if (!event_type->has_no_counts && !event_type->is_derived)
			most = MAX(most, event_type->samples);
	return most;
}

// Bare weights, each in a unit of its own, say nothing of how many samples there were.
bool event_type_is_minor(const struct profile_event_type *event_type, uint64_t most)
{
	return !event_type->samples ||
	       (!event_type->has_no_counts && event_type->samples < most / MINOR_RATIO);
}

uint32_t profile_main_event_type(const struct profile *profile)
{
	uint64_t most = profile_most_samples(profile);
	vec_for_each(event_type, &profile->event_types)
		if (!event_type_is_minor(event_type, most))
			return event_type - profile->event_types.at;
	return NONE;
}

uint32_t profile_only_event_type(const struct profile *profile, const struct notifier *notifier)
{
	uint32_t chosen = profile_main_event_type(profile);
	size_t sampled = 0;
	vec_for_each(event_type, &profile->event_types)
		sampled += event_type->samples > 0;
	if (sampled > 1)
		notify_warning(
			notifier,
			"this output has room for one event, and shows %s; choose one of the "
			"other %zu with --event",
			profile->event_types.at[chosen].name, sampled - 1);
	return chosen;
}

bool profile_has_commands(const struct profile *profile)
{
	vec_for_each(source, &profile->sources)
		if (!source->has_no_commands)
			return true;
	return false;
}

struct trust profile_trust(const struct profile *profile)
{
	struct trust trust = { 0 };
	vec_for_each(source, &profile->sources)
		trust_add(&trust, &source->trust);
	return trust;
}

const struct profile *profile_hold(const struct profile *profile)
{
	((struct profile *)profile)->holders++;
	return profile;
}

void profile_release(const struct profile *held)
{
	struct profile *profile = (struct profile *)held;
	if (!profile || --profile->holders)
		return;
	names_free(&profile->names);
	stacks_free(&profile->stacks);
	vec_free(&profile->sources);
	vec_for_each(run, &profile->runs) {
		vec_free(&run->sums);
		vec_free(&run->event_types);
	}
	vec_free(&profile->runs);
	vec_free(&profile->event_types);
	vec_free(&profile->tasks);
	vec_free(&profile->labels);
	vec_free(&profile->label_sets);
	vec_free(&profile->aggregates);
	vec_free(&profile->calls);
	vec_free(&profile->timeline);
	vec_free(&profile->marks);
	vec_free(&profile->readings);
	vec_free(&profile->counters);
	table_free(&profile->task_table);
	table_free(&profile->label_table);
	table_free(&profile->aggregate_table);
	arena_free(&profile->arena);
	free(profile);
}

void profile_forget_stacks(struct profile *profile)
{
	profile->stacks.nodes.count = profile->stacks.named_nodes = profile->aggregates.count = 0;
	table_free(&profile->stacks.node_table);
	table_free(&profile->aggregate_table);
}
