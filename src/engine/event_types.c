// Which of the inputs' events are one event of the profile, and which event an output shows.
#include "model/event_name.h"
#include "profile/trust.h"

// An event is nearly empty if another has this many times its samples.
#define MINOR_RATIO 10

static uint64_t most_samples(const struct profile *profile)
{
	uint64_t most = 0;
	vec_for_each(counter, &profile->counters)
		most = MAX(most, counter->samples);
	return most;
}

static bool is_minor(const struct profile_counter *counter, uint64_t most)
{
	return !counter->samples || counter->samples < most / MINOR_RATIO;
}

bool profile_counter_is_minor(const struct profile *profile, const struct profile_counter *counter)
{
	return is_minor(counter, most_samples(profile));
}

uint32_t profile_main_counter(const struct profile *profile)
{
	uint64_t most = most_samples(profile);
	vec_for_each(counter, &profile->counters)
		if (!is_minor(counter, most))
			return counter - profile->counters.at;
	return NONE;
}

uint32_t profile_only_counter(const struct profile *profile)
{
	uint32_t chosen = profile_main_counter(profile);
	size_t sampled = 0;
	vec_for_each(counter, &profile->counters)
		sampled += counter->samples > 0;
	if (sampled > 1)
		notify_warning(
			&profile->notifier,
			"this output has room for one event, and shows %s; choose one of the "
			"other %zu with --event",
			profile->counters.at[chosen].name, sampled - 1);
	return chosen;
}

// A hybrid CPU has few kinds of core, and perf lists the events of one kind after another.
#define MAX_HYBRID_DISTANCE 256

static bool is_one_of_hybrid_pair(const struct filter *filter, const struct counter *a,
				  const struct counter *b)
{
	return event_names_are_hybrid_pair(a->name, b->name) && a->unit == b->unit &&
	       !filter_names_pmu_of(filter, a->name) && !filter_names_pmu_of(filter, b->name) &&
	       filter_takes_counter(filter, a->name) == filter_takes_counter(filter, b->name);
}

// The input's first counter that is this one on another kind of core, or else this one itself.
static const struct counter *find_other_core(const struct filter *filter, const struct input *input,
					     size_t index)
{
	const struct counter *counter = &input->counters.at[index];
	size_t end = MIN(input->counters.count, index + MAX_HYBRID_DISTANCE);
	if (!event_name_has_pmu(counter->name))
		return counter;
	for (size_t i = index - MIN(index, MAX_HYBRID_DISTANCE); i < end; i++)
		if (is_one_of_hybrid_pair(filter, &input->counters.at[i], counter))
			return &input->counters.at[i];
	return counter;
}

// Two events of one recording stay apart even if they have the same name.
static uint32_t find_in_earlier_input(const struct profile *profile,
				      const struct profile_counter *wanted,
				      const struct counter_map *map)
{
	for (uint32_t i = 0; profile->inputs.count > 1 && i < profile->counters.count; i++) {
		const struct profile_counter *known = &profile->counters.at[i];
		bool is_free = event_names_agree(known->name, wanted->name) &&
			       known->unit == wanted->unit &&
			       known->has_no_counts == wanted->has_no_counts &&
			       known->is_filtered_out == wanted->is_filtered_out;
		for (size_t j = 0; is_free && j < map->count; j++)
			is_free = map->at[j] != i;
		if (is_free)
			return i;
	}
	return NONE;
}

// The unit in which the weights of all inputs can be added up.
static int common_exponent(const struct profile *profile, const struct counter *counter)
{
	struct decimal_scale scale = { .finest_exponent = counter->weight_exponent };
	if (!counter->has_no_counts || profile->inputs.count == 1)
		return counter->weight_exponent;
	vec_for_each(input, &profile->inputs)
		vec_for_each(each, &(*input)->counters)
			if (each->has_no_counts && same_string(each->name, counter->name))
				decimal_scale_add(&scale,
						  (struct decimal){ each->declared_weight,
								    each->weight_exponent });
	return decimal_scale_exponent(&scale);
}

// NONE if memory ran out.
static uint32_t place_counter(struct profile *profile, const struct input *input,
			      const struct counter_map *map)
{
	const struct counter *counter = &input->counters.at[map->count];
	const struct counter *other = find_other_core(&profile->filter, input, map->count);
	if (other < counter)
		return map->at[other - input->counters.at];
	struct profile_counter fresh = {
		.name = other == counter ? counter->name
					 : event_name_without_pmu(counter->name, &profile->arena),
		.noun = "sample",
		.unit = profile->options.flags & UNSPOOL_WEIGHT_SAMPLES ? UNIT_COUNT
									: counter->unit,
		.is_filtered_out = !filter_takes_counter(&profile->filter, counter->name),
		.has_no_counts = counter->has_no_counts,
		.exponent = common_exponent(profile, counter),
		.modes = counter->modes,
	};
	if (!fresh.name)
		return NONE;
	uint32_t index = find_in_earlier_input(profile, &fresh, map);
	return index == NONE && vec_push(&profile->counters, fresh) ? profile->counters.count - 1
								    : index;
}

bool profile_map_counters(struct profile *profile, const struct input *input,
			  struct counter_map *map)
{
	while (map->count < input->counters.count) {
		const struct counter *counter = &input->counters.at[map->count];
		uint32_t index = place_counter(profile, input, map);
		if (index == NONE || !vec_push(map, index))
			return false;
		struct profile_counter *sum = &profile->counters.at[index];
		sum->has_stacks |= counter->has_stacks;
		sum->is_per_cpu |= counter->is_per_cpu;
		sum->modes &= counter->modes;
	}
	return true;
}

void profile_finish_counters(struct profile *profile, const struct input *input,
			     const struct counter_map *map)
{
	for (size_t i = 0; i < map->count; i++)
		throttling_add(&profile->counters.at[map->at[i]].throttling,
			       &input->counters.at[i].throttling);
}
