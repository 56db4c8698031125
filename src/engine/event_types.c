// Which of the inputs' event types are one event type of the profile.
#include "engine/pipeline.h"
#include "model/event_name.h"

// A hybrid CPU has few kinds of core, and perf lists the events of one kind after another.
#define MAX_HYBRID_DISTANCE 256

static bool is_one_of_hybrid_pair(const struct filter *filter, const struct event_type *a,
				  const struct event_type *b)
{
	return event_names_are_hybrid_pair(a->name, b->name) && a->unit == b->unit &&
	       !filter_names_pmu_of(filter, a->name) && !filter_names_pmu_of(filter, b->name) &&
	       filter_takes_event_type(filter, a->name) == filter_takes_event_type(filter, b->name);
}

// The input's first event type that is this one on another kind of core, or else this one itself.
static const struct event_type *find_other_core(const struct filter *filter,
						const struct input *input, size_t index)
{
	const struct event_type *event_type = &input->event_types.at[index];
	size_t end = MIN(input->event_types.count, index + MAX_HYBRID_DISTANCE);
	if (!event_name_has_pmu(event_type->name))
		return event_type;
	for (size_t i = index - MIN(index, MAX_HYBRID_DISTANCE); i < end; i++)
		if (is_one_of_hybrid_pair(filter, &input->event_types.at[i], event_type))
			return &input->event_types.at[i];
	return event_type;
}

// Two events of one recording stay apart even if they have the same name.
static uint32_t find_in_earlier_input(const struct engine *engine,
				      const struct profile_event_type *wanted,
				      const struct event_type_map *map)
{
	const struct profile *profile = engine->profile;
	for (uint32_t i = 0; engine->inputs.count > 1 && i < profile->event_types.count; i++) {
		const struct profile_event_type *known = &profile->event_types.at[i];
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
static int common_exponent(const struct engine *engine, const struct event_type *event_type)
{
	struct decimal_scale scale = { .finest_exponent = event_type->weight_exponent };
	if (!event_type->has_no_counts || engine->inputs.count == 1)
		return event_type->weight_exponent;
	vec_for_each(input, &engine->inputs)
		vec_for_each(each, &(*input)->event_types)
			if (each->has_no_counts && same_string(each->name, event_type->name))
				decimal_scale_add(&scale,
						  (struct decimal){ each->declared_weight,
								    each->weight_exponent });
	return decimal_scale_exponent(&scale);
}

// NONE if memory ran out.
static uint32_t place_event_type(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	struct profile *profile = engine->profile;
	const struct input *input = pipeline->input;
	const struct event_type_map *map = &pipeline->event_types;
	const struct event_type *event_type = &input->event_types.at[map->count];
	const struct event_type *other = find_other_core(&engine->filter, input, map->count);
	if (other < event_type)
		return map->at[other - input->event_types.at];
	struct profile_event_type fresh = {
		.name = other == event_type
				? event_type->name
				: event_name_without_pmu(event_type->name, &engine->arena),
		.noun = event_type->noun ? event_type->noun : "sample",
		.unit = engine->options.flags & UNSPOOL_WEIGHT_SAMPLES ? UNIT_COUNT
								       : event_type->unit,
		.is_filtered_out = !filter_takes_event_type(&engine->filter, event_type->name) ||
				   (event_type->is_redundant && !engine->filter.events.count),
		.is_derived = event_type->is_derived,
		.has_no_counts = event_type->has_no_counts,
		.exponent = common_exponent(engine, event_type),
		.modes = event_type->modes,
	};
	if (!fresh.name)
		return NONE;
	uint32_t index = find_in_earlier_input(engine, &fresh, map);
	return index == NONE && vec_push(&profile->event_types, fresh)
		       ? profile->event_types.count - 1
		       : index;
}

bool pipeline_map_event_types(struct pipeline *pipeline)
{
	struct event_type_map *map = &pipeline->event_types;
	while (map->count < pipeline->input->event_types.count) {
		const struct event_type *event_type = &pipeline->input->event_types.at[map->count];
		uint32_t index = place_event_type(pipeline);
		if (index == NONE || !vec_push(map, index))
			return false;
		struct profile_event_type *sum = &pipeline->engine->profile->event_types.at[index];
		sum->has_stacks |= event_type->has_stacks;
		sum->sampling_bytes = MAX(sum->sampling_bytes, event_type->sampling_bytes);
		sum->is_per_cpu |= event_type->is_per_cpu;
		sum->modes &= event_type->modes;
	}
	return true;
}

bool pipeline_finish_event_types(struct pipeline *pipeline)
{
	struct profile *profile = pipeline->engine->profile;
	if (!pipeline_map_event_types(pipeline))
		return false;
	for (size_t i = 0; i < pipeline->event_types.count; i++)
		throttling_add(&profile->event_types.at[pipeline->event_types.at[i]].throttling,
			       &pipeline->input->event_types.at[i].throttling);
	return true;
}
