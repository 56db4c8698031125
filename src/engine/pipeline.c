#include "engine/pipeline.h"

#include "base/sorted.h"
#include "machine/jit/jit.h"
#include "transform/transforms.h"

#define MAX_REMEMBERED_STACKS 100000 // Callers count as stacks too.
#define MAX_BATCHES 24

static struct batch *oldest_batch(const struct pipeline *pipeline)
{
	return pipeline->batches[pipeline->committed % pipeline->batch_count];
}

static struct unspool_error *commit_oldest(struct pipeline *pipeline)
{
	struct batch *batch = oldest_batch(pipeline);
	pool_wait(pipeline->engine->pool, &batch->job);
	pipeline->committed++;
	struct unspool_error *error = memory_failure() ? error_no_memory() : commit_batch(batch);
	empty_batch(batch);
	return error;
}

static void submit(struct pipeline *pipeline)
{
	struct batch *batch = pipeline->filling.batch;
	batch->module_ids = pipeline->module_ids;
	pipeline->filling.batch = NULL;
	pool_submit(pipeline->engine->pool, &batch->job);
	pipeline->submitted++;
}

static struct unspool_error *drain(struct pipeline *pipeline)
{
	while (pipeline->committed < pipeline->submitted)
		TRY(commit_oldest(pipeline));
	return NULL;
}

static bool all_forget(const struct engine *engine)
{
	size_t willing = 0;
	for_each_sink(sink, engine, forget)
		willing++;
	return willing == engine->sink_count;
}

// A sink may have this need for just the present tick.
static bool is_flush_due(const struct engine *engine)
{
	unsigned needs = 0;
	for_each_sink(sink, engine, needs)
		needs |= sink->needs;
	return needs & NEED_FLUSH_AT_TICKS;
}

// A parallel build has a new stack in every second sample, and would fill memory with them.
static void forget_stacks_if_many(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	if (engine->profile->stacks.nodes.count < MAX_REMEMBERED_STACKS || !all_forget(engine))
		return;
	repeats_settle(&pipeline->repeats);
	for_each_sink(sink, engine, forget)
		sink->forget(sink);
	profile_forget_stacks(engine->profile);
}

static struct unspool_error *handle_tick(struct pipeline *pipeline)
{
	pipeline->has_ticked = false;
	TRY(drain(pipeline));
	pipeline_release_binaries(pipeline);
	jit_follow_files(&pipeline->engine->modules);
	forget_stacks_if_many(pipeline);
	if (!is_flush_due(pipeline->engine))
		return NULL;
	pipeline->host.flush_time = pipeline->tick_time;
	repeats_settle(&pipeline->repeats);
	pipeline_forget_tasks(pipeline);
	TRY(engine_flush(pipeline->engine, pipeline->tick_time, false));
	TRY_ALLOC(pipeline_sweep(pipeline));
	return NULL;
}

struct unspool_error *pipeline_next_batch(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	if (pipeline->filling.batch)
		submit(pipeline);
	TRY(engine_check_cancelled(engine));
	if (pipeline->has_ticked)
		TRY(handle_tick(pipeline));
	if (pipeline->submitted - pipeline->committed == pipeline->batch_count)
		TRY(commit_oldest(pipeline));
	pipeline_check_budget(pipeline);
	if (!pipeline->is_read)
		notify_progress(&engine->notifier, "reading", pipeline->input->bytes_done,
				pipeline->input->bytes_total);
	struct batch **slot = &pipeline->batches[pipeline->submitted % pipeline->batch_count];
	if (!*slot) {
		TRY_ALLOC(*slot = NEW(struct batch));
		(*slot)->job.run = unwind_batch;
		(*slot)->pipeline = pipeline;
	}
	pipeline->filling = (struct filling){ *slot, .max_events = BATCH_ENTRIES };
	return NULL;
}

static struct unspool_error *make_room(struct transform_host *host, struct arena **arena)
{
	struct pipeline *pipeline = container_of(host, struct pipeline, host);
	if (pipeline->filling.is_full)
		TRY(pipeline_next_batch(pipeline));
	*arena = &pipeline->filling.batch->arena;
	return NULL;
}

static struct arena *arena_of_event(struct transform_host *host)
{
	return &container_of(host, struct pipeline, host)->filling.batch->arena;
}

static struct unspool_error *offer_trace(struct transform_host *host, struct trace *trace)
{
	struct engine *engine = container_of(host, struct pipeline, host)->engine;
	engine->max_output = UINT64_MAX; // A bit of a real trace can stand for pages of text.
	for_each_sink(sink, engine, trace)
		TRY(sink->trace(sink, trace));
	return NULL;
}

static struct unspool_error *chain_transforms(struct pipeline *pipeline)
{
	struct transform **link = &pipeline->head.next;
	pipeline->tail = (struct transform){ .sees_samples = true, .apply = fill_from_transform };
	*link = &pipeline->tail;
	for (transform_maker *const *make = transform_makers; *make; make++) {
		struct transform *transform = NULL;
		TRY((*make)(&pipeline->host, &transform));
		if (!transform)
			continue;
		transform->host = &pipeline->host;
		transform->next = *link;
		*link = transform;
		link = &transform->next;
		pipeline->transforms_see_samples |= transform->sees_samples;
		pipeline->amends_stacks |= transform->amend != NULL;
		pipeline->repeats.is_allowed &= transform->allows_repeats;
	}
	return NULL;
}

static void look_at_sinks(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	for_each_sink(sink, engine, sample)
		pipeline->has_sample_sinks = true;
	pipeline->repeats.is_allowed = !pipeline->has_sample_sinks &&
				       !engine->filter.patterns.count &&
				       !(pipeline->needs & (NEED_DATA | NEED_TIMELINE));
	for_each_sink(sink, engine, peek)
		pipeline->has_peeking_sinks = true;
	for_each_sink(sink, engine, event)
		pipeline->has_event_sinks = true;
	for_each_sink(sink, engine, trace)
		pipeline->host.has_trace_sinks = true;
	for_each_sink(sink, engine, kept_pid)
		pipeline->system->kept_pid = sink->kept_pid;
}

static struct unspool_error *set_up(struct pipeline *pipeline)
{
	struct engine *engine = pipeline->engine;
	struct input *input = pipeline->input;
	unsigned threads = pool_threads(engine->pool);
	pipeline->batch_count = MIN(3 * threads - 2, MAX_BATCHES);
	TRY_ALLOC(pipeline->batches = NEW_ARRAY(struct batch *, pipeline->batch_count));
	TRY_ALLOC(pipeline->system = system_new(&engine->modules, &input->origin));
	TRY_ALLOC(pipeline->unwinders = NEW_ARRAY(struct unwinder *, threads));
	TRY_ALLOC(pipeline->shared_rules = shared_rules_new());
	for (unsigned i = 0; i < threads; i++) {
		TRY_ALLOC(pipeline->unwinders[i] = unwinder_new(&input->origin));
		unwinder_share_rules(pipeline->unwinders[i], pipeline->shared_rules);
	}
	for (size_t i = 0; engine->inputs.at[i] != input; i++)
		pipeline->first_counter += engine->inputs.at[i]->counters.count;
	pipeline->host = (struct transform_host){ &engine->read,
						  input,
						  pipeline->system,
						  &engine->span,
						  .make_room = make_room,
						  .arena_of_event = arena_of_event,
						  .list_frames = unwind_for_transform,
						  .offer_trace = offer_trace };
	look_at_sinks(pipeline);
	return chain_transforms(pipeline);
}

static void free_batches(struct pipeline *pipeline)
{
	for (; pipeline->committed < pipeline->submitted; pipeline->committed++)
		pool_wait(pipeline->engine->pool, &oldest_batch(pipeline)->job);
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
	free(pipeline->batches);
}

static void pipeline_free(struct pipeline *pipeline)
{
	free_batches(pipeline);
	for (size_t i = 0; pipeline->unwinders && i < pool_threads(pipeline->engine->pool); i++)
		unwinder_free(pipeline->unwinders[i]);
	free(pipeline->unwinders);
	free(pipeline->shared_rules);
	unwinder_free(pipeline->own_unwinder);
	for (struct transform *each = pipeline->head.next, *next; each && each->next; each = next) {
		next = each->next;
		if (each->release)
			each->release(each);
		free(each);
	}
	free(pipeline->repeats.cache);
	event_type_map_free(&pipeline->event_types);
	arena_free(&pipeline->arena);
	system_free(pipeline->system);
}

struct unspool_error *pipeline_run(struct engine *engine, struct input *input)
{
	CLEANUP(pipeline_free)
	struct pipeline pipeline = { engine, input, engine->read.needs, .repeats.engine = engine };
	TRY_ALLOC(pipeline_start_event_types(&pipeline));
	TRY(set_up(&pipeline));
	pipeline_start_budget(&pipeline);
	TRY(pipeline_next_batch(&pipeline));
	TRY(fill_from_input(&pipeline));
	submit(&pipeline);
	TRY(drain(&pipeline));
	pipeline_check_budget(&pipeline);
	repeats_settle(&pipeline.repeats);
	TRY_ALLOC(pipeline_finish_event_types(&pipeline));
	TRY_ALLOC(!(pipeline.needs & NEED_RUNS) || pipeline_add_run(&pipeline));
	TRY_ALLOC(!pipeline.has_late_samples || vec_sort_by_key(&engine->profile->timeline));
	return NULL;
}
