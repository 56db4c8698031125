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

// The bare weights of all inputs, by the names of their events.
struct scales {
	VEC(struct decimal_scale);
	struct strings names;
};

static void scales_free(struct scales *scales)
{
	vec_free(scales);
	strings_free(&scales->names);
}

static bool add_to_scale(struct scales *scales, const struct event_type *event_type)
{
	uint32_t index = strings_add(&scales->names, event_type->name);
	if (index == NONE ||
	    (index == scales->count && !vec_push(scales, (struct decimal_scale){ 0 })))
		return false;
	decimal_scale_add(&scales->at[index], (struct decimal){ event_type->declared_weight,
								event_type->weight_exponent });
	return true;
}

// Finds the units in which the weights of all inputs can be added up.
static bool list_exponents(struct pipeline *pipeline)
{
	CLEANUP(scales_free) struct scales scales = { 0 };
	vec_for_each(input, &pipeline->engine->inputs)
		vec_for_each(each, &(*input)->event_types)
			if (each->has_no_counts && !add_to_scale(&scales, each))
				return false;
	vec_for_each(each, &pipeline->input->event_types) {
		uint32_t index =
			each->has_no_counts ? strings_find(&scales.names, each->name) : NONE;
		if (!vec_push(&pipeline->event_types.exponents,
			      index == NONE ? each->weight_exponent
					    : decimal_scale_exponent(&scales.at[index])))
			return false;
	}
	return true;
}

// Two events of one recording stay apart even if they have the same name, so only those of earlier
// inputs are listed.
bool pipeline_start_event_types(struct pipeline *pipeline)
{
	const struct engine *engine = pipeline->engine;
	for (uint32_t i = 0; i < engine->profile->event_types.count; i++)
		if (!measures_add(&pipeline->event_types.earlier, engine->profile, i))
			return false;
	return engine->inputs.count == 1 || list_exponents(pipeline);
}

void event_type_map_free(struct event_type_map *map)
{
	vec_free(map);
	measures_free(&map->earlier);
	vec_free(&map->exponents);
}

// NONE if memory ran out.
static uint32_t place_event_type(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	struct profile *profile = engine->profile;
	const struct input *input = pipeline->input;
	struct event_type_map *map = &pipeline->event_types;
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
		.exponent = map->count < map->exponents.count ? map->exponents.at[map->count]
							      : event_type->weight_exponent,
		.modes = event_type->modes,
	};
	if (!fresh.name)
		return NONE;
	uint32_t index = measures_take(&map->earlier, &fresh);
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
