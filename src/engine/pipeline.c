#include "engine/pipeline.h"

#include "engine/packed_stacks.h"
#include "engine/release.h"
#include "transform/stitch.h"
#include "transform/trace/count.h"

#define MAX_BATCHES 24

static struct batch *oldest_batch(const struct pipeline *pipeline)
{
	return pipeline->batches[pipeline->committed % pipeline->batch_count];
}

static struct unspool_error *commit_oldest(struct pipeline *pipeline)
{
	struct batch *batch = oldest_batch(pipeline);
	pool_wait(pipeline->profile->pool, &batch->job);
	pipeline->committed++;
	bool is_whole = !memory_failure() &&
			(!pipeline->stitcher || stitch_batch(pipeline->stitcher, batch));
	struct unspool_error *error = is_whole ? commit_batch(batch) : error_no_memory();
	empty_batch(batch);
	return error;
}

static struct unspool_error *submit_next(struct pipeline *pipeline)
{
	struct batch **slot = &pipeline->batches[pipeline->submitted % pipeline->batch_count];
	if (!*slot) {
		TRY_ALLOC(*slot = NEW(struct batch));
		(*slot)->job.run = unwind_batch;
		(*slot)->pipeline = pipeline;
	}
	TRY(fill_batch(*slot));
	pool_submit(pipeline->profile->pool, &(*slot)->job);
	pipeline->submitted++;
	return NULL;
}

static struct unspool_error *run(struct pipeline *pipeline)
{
	struct profile *profile = pipeline->profile;
	struct input *input = pipeline->input;
	while (!pipeline->has_ended) {
		if (pipeline->submitted - pipeline->committed == pipeline->batch_count)
			TRY(commit_oldest(pipeline));
		TRY(submit_next(pipeline));
		while (pipeline->has_ticked && pipeline->committed < pipeline->submitted)
			TRY(commit_oldest(pipeline));
		if (pipeline->has_ticked)
			profile_release_binaries(profile, pipeline->system);
		pipeline->has_ticked = false;
		notify_progress(&profile->notifier, "reading", input->bytes_done,
				input->bytes_total);
	}
	while (pipeline->committed < pipeline->submitted)
		TRY(commit_oldest(pipeline));
	repeats_finish(&pipeline->repeats, profile);
	TRY_ALLOC(profile_map_event_types(profile, input, &pipeline->event_types));
	profile_finish_event_types(profile, input, &pipeline->event_types);
	return pipeline->trace ? profile_add_trace(profile, pipeline->trace, &pipeline->event_types)
			       : NULL;
}

static void pipeline_free(struct pipeline *pipeline)
{
	for (; pipeline->committed < pipeline->submitted; pipeline->committed++)
		pool_wait(pipeline->profile->pool, &oldest_batch(pipeline)->job);
	for (size_t i = 0; pipeline->batches && i < pipeline->batch_count; i++) {
		struct batch *batch = pipeline->batches[i];
		if (!batch)
			continue;
		empty_batch(batch);
		arena_free(&batch->arena);
		vec_free(&batch->leases);
		vec_free(&batch->frames);
		free(batch);
	}
	for (size_t i = 0; pipeline->unwinders && i < pool_threads(pipeline->profile->pool); i++)
		unwinder_free(pipeline->unwinders[i]);
	repeats_finish(&pipeline->repeats, pipeline->profile);
	stitcher_free(pipeline->stitcher);
	free(pipeline->batches);
	free(pipeline->unwinders);
	free(pipeline->packed);
	off_cpu_free(pipeline->off_cpu);
	vec_free(&pipeline->event_types);
	trace_free(pipeline->trace);
	system_free(pipeline->system);
}

static bool wants_off_cpu(const struct filter *filter)
{
	return filter->events.count && (filter_takes_event_type(filter, OFF_CPU_EVENT) ||
					filter_takes_event_type(filter, WALL_EVENT));
}

// The parts that only some inputs and options need.
static struct unspool_error *add_extras(struct pipeline *pipeline)
{
	struct profile *profile = pipeline->profile;
	struct input *input = pipeline->input;
	if (input->origin.packed)
		TRY_ALLOC(pipeline->packed = packed_stacks_new(
				  input->origin.packed, &profile->modules,
				  system_machine(pipeline->system, MACHINE_HOST)->kernel));
	if (wants_off_cpu(&profile->filter))
		TRY_ALLOC(pipeline->off_cpu = off_cpu_new(input));
	if (profile->options.flags & UNSPOOL_STITCH && input->origin.packed)
		notify_warning(&profile->notifier,
			       "%s: is packed, and has no dumps to stitch by; give --stitch to "
			       "`unspool pack` or `unspool record`",
			       input->name);
	else if (profile->options.flags & UNSPOOL_STITCH)
		TRY_ALLOC(pipeline->stitcher = stitcher_new());
	return NULL;
}

struct unspool_error *pipeline_run(struct profile *profile, struct input *input)
{
	unsigned threads = pool_threads(profile->pool);
	CLEANUP(pipeline_free)
	struct pipeline pipeline = {
		.profile = profile,
		.input = input,
		.system = system_new(&profile->modules, &input->origin),
		.repeats = { profile, .is_allowed = repeats_suit(profile, input) },
		.unwinders = NEW_ARRAY(struct unwinder *, threads),
		.batch_count = MIN(3 * threads - 2, MAX_BATCHES),
	};
	pipeline.batches = NEW_ARRAY(struct batch *, pipeline.batch_count);
	TRY_ALLOC(pipeline.system && pipeline.unwinders && pipeline.batches);
	for (unsigned i = 0; i < threads; i++)
		TRY_ALLOC(pipeline.unwinders[i] = unwinder_new(&input->origin));
	TRY(add_extras(&pipeline));
	return run(&pipeline);
}
