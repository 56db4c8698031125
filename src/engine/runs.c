// What each input has added to the profile, for a comparison that takes each for a run.
#include "engine/pipeline.h"

static bool list_sums(struct engine *engine, struct profile_run *run)
{
	const struct profile *profile = engine->profile;
	for (uint32_t i = 0; i < profile->aggregates.count; i++) {
		const struct aggregate *aggregate = &profile->aggregates.at[i];
		if (i == engine->weights_of_runs.count && !vec_push(&engine->weights_of_runs, 0))
			return false;
		uint64_t weight = aggregate->weight - engine->weights_of_runs.at[i];
		if (weight && !vec_push(&run->sums, (struct run_sum){ weight, i }))
			return false;
		engine->weights_of_runs.at[i] = aggregate->weight;
	}
	return true;
}

// Several of the input's event types may be one of the profile's.
static bool list_event_types(const struct pipeline *pipeline, struct profile_run *run)
{
	while (run->event_types.count < pipeline->engine->profile->event_types.count)
		if (!vec_push(&run->event_types, (struct run_event_type){ .modes = UINT8_MAX }))
			return false;
	for (size_t i = 0; i < pipeline->event_types.count; i++) {
		const struct event_type *own = &pipeline->input->event_types.at[i];
		struct run_event_type *sum = &run->event_types.at[pipeline->event_types.at[i]];
		sum->modes &= own->modes;
		sum->has_stacks |= own->has_stacks;
		throttling_add(&sum->throttling, &own->throttling);
	}
	return true;
}

bool pipeline_add_run(struct pipeline *pipeline)
{
	struct profile *profile = pipeline->engine->profile;
	return vec_push(&profile->runs, (struct profile_run){ 0 }) &&
	       list_sums(pipeline->engine, vec_last(&profile->runs)) &&
	       list_event_types(pipeline, vec_last(&profile->runs));
}
