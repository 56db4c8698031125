// The first stage of the pipeline: events, in time order, into batches.
#include "base/work.h"
#include "engine/pipeline.h"

// A batch keeps its samples' pages and frames in memory, so large stacks make for short batches.
#define BATCH_STACK_BYTES MIB
#define USUAL_DEPTH 256
#define MAX_READ_FOR_A_BATCH (32 * BATCH_ENTRIES)

static struct space user_space_for(struct pipeline *pipeline, struct process *process,
				   struct stack_request *request)
{
	request->is_in_exec = false;
	if (likely(!process->space_before_exec.root))
		return process->space;
	uint64_t ip = sample_user_ip(request->sample, pipeline->input->origin.arch);
	if (request->sample->mode == MODE_USER)
		space_release(&pipeline->system->spaces, &process->space_before_exec);
	else if (!space_find(process->space, ip) && space_find(process->space_before_exec, ip))
		request->is_in_exec = true;
	return request->is_in_exec ? process->space_before_exec : process->space;
}

// A wait counts for as much of it as is inside the range of time.
static bool passes_sample_filter(const struct pipeline *pipeline, struct event *event)
{
	const struct filter *filter = &pipeline->engine->filter;
	const struct sample_detail *detail = event->sample.detail;
	if (detail && detail->role != ROLE_SAMPLE)
		return filter_takes_labels(filter, detail);
	if (detail && detail->is_wait && filter->picks_times &&
	    !filter_cut_wait(filter, event, pipeline->first_time))
		return false;
	return filter_takes_sample(filter, event, pipeline->first_time);
}

static bool place_late_sample(struct pipeline *pipeline, struct batch_entry *entry)
{
	const struct machine *machine = system_machine(pipeline->system, entry->event.machine);
	if (!machine)
		return false;
	pipeline->has_late_samples = true;
	entry->request.user = space_keep(*entry->event.sample.detail->space);
	entry->request.kernel = space_keep(machine->kernel_space);
	return true;
}

// Finds the sample's task and its address spaces. False if it is filtered out, or memory ran out.
static inline bool place_sample(struct pipeline *pipeline, struct batch_entry *entry)
{
	const struct profile *profile = pipeline->engine->profile;
	const struct event *event = &entry->event;
	struct stack_request *request = &entry->request;
	if (unlikely(event->sample.detail) && event->sample.detail->names.comm) {
		*request = (struct stack_request){ &event->sample, .time = event->time };
		entry->task = pipeline_named_task(pipeline, event);
		if (entry->task == NONE || profile->tasks.at[entry->task].is_filtered_out)
			return false;
		return !event->sample.detail->space || place_late_sample(pipeline, entry);
	}
	struct machine *machine = system_machine(pipeline->system, event->machine);
	struct thread *thread =
		machine ? system_thread(pipeline->system, machine->id, event->pid, event->tid)
			: NULL;
	entry->task = thread ? pipeline_task_of(pipeline, thread) : NONE;
	if (entry->task == NONE || profile->tasks.at[entry->task].is_filtered_out)
		return false;
	request->sample = &event->sample;
	request->time = event->time;
	request->prefetched_walk = NULL;
	request->user = space_keep(user_space_for(pipeline, thread->process, request));
	request->kernel = space_keep(machine->kernel_space);
	return true;
}

// False if the sample is filtered out, or memory ran out.
static inline bool admit_sample(struct pipeline *pipeline, struct batch_entry *entry)
{
	struct engine *engine = pipeline->engine;
	struct event *event = &entry->event;
	bool is_wait = unlikely(event->sample.detail) && event->sample.detail->is_wait;
	if (unlikely(!pipeline->first_time || !engine->span.first || is_wait)) {
		uint64_t start =
			event->time - (is_wait ? MIN(event->sample.weight, event->time) : 0);
		pipeline->first_time = pipeline->first_time ? pipeline->first_time : start;
		pipeline->has_late_samples |= is_wait;
		time_span_add(&engine->span, start);
		system_note_sample_time(pipeline->system, event->time);
	}
	engine->span.last = MAX(engine->span.last, event->time);
	if (unlikely(event->sample.event_type >= pipeline->event_types.count) &&
	    !pipeline_map_event_types(pipeline))
		return false;
	if (unlikely(pipeline->module_count < pipeline->input->names.modules.count) &&
	    !pipeline_add_table_modules(pipeline))
		return false;
	entry->event_type = pipeline->event_types.at[event->sample.event_type];
	if (engine->profile->event_types.at[entry->event_type].is_filtered_out ||
	    (engine->filter.looks_at_samples && !passes_sample_filter(pipeline, event)) ||
	    !place_sample(pipeline, entry))
		return false;
	entry->is_awaited = false;
	entry->repeat_hash = repeats_may_have(&pipeline->repeats, &event->sample)
				     ? repeats_hash(&pipeline->repeats, entry)
				     : 0;
	return true;
}

// A mark that belongs to no process concerns them all. False if memory ran out, too.
static bool admit_mark(struct pipeline *pipeline, const struct event *event)
{
	const struct profile *profile = pipeline->engine->profile;
	const struct filter *filter = &pipeline->engine->filter;
	if (event->pid < 0)
		return true;
	if (!filter_takes_ids(filter, event->pid, event->tid < 0 ? event->pid : event->tid))
		return false;
	if (!filter->comms.count && !filter->thread_names.count)
		return true;
	struct thread *thread =
		system_thread(pipeline->system, event->machine, event->pid, event->tid);
	uint32_t task = thread ? pipeline_task_of(pipeline, thread) : NONE;
	return task != NONE && !profile->tasks.at[task].is_filtered_out;
}

static inline void release_spaces(struct pipeline *pipeline, struct batch_entry *entry)
{
	space_release(&pipeline->system->spaces, &entry->request.user);
	space_release(&pipeline->system->spaces, &entry->request.kernel);
}

static inline bool may_be_repeat(const struct batch_entry *entry)
{
	return entry->event.kind == EVENT_SAMPLE && entry->repeat_hash;
}

// Takes the repeats from `first` on out of the batch, and gives their number.
static size_t drop_repeats(struct pipeline *pipeline, struct batch *batch, size_t first)
{
	bool weighs_one = pipeline->engine->options.flags & UNSPOOL_WEIGHT_SAMPLES;
	struct batch_entry *kept = batch->entries + first, *end = batch->entries + batch->count;
	for (const struct batch_entry *entry = kept; entry < end; entry++)
		if (may_be_repeat(entry))
			repeats_prefetch(&pipeline->repeats, entry);
	for (struct batch_entry *entry = kept; entry < end; entry++) {
		if (may_be_repeat(entry) &&
		    repeats_add(&pipeline->repeats, entry,
				weighs_one ? 1 : entry->event.sample.weight)) {
			release_spaces(pipeline, entry);
			continue;
		}
		if (kept != entry) {
			*kept = *entry;
			kept->request.sample = &kept->event.sample;
		}
		kept++;
	}
	batch->count = kept - batch->entries;
	return end - kept;
}

static bool hold_lease(struct batch *batch, struct lease *lease)
{
	size_t count = batch->leases.count;
	// Merging goes back and forth between the pieces of a few CPUs.
	for (size_t i = count; i > 0 && i + 4 > count; i--)
		if (batch->leases.at[i - 1] == lease)
			return true;
	return vec_push(&batch->leases, lease) && (lease_retain(lease), true);
}

// This is for all but samples. It says whether a later stage wants the event too.
static struct unspool_error *apply_event(struct pipeline *pipeline, struct event *event,
					 bool *is_kept)
{
	enum event_kind kind = event->kind;
	if (kind == EVENT_END)
		return NULL;
	if (kind == EVENT_TICK) {
		pipeline->has_ticked = pipeline->filling.is_full = true;
		pipeline->tick_time = event->time;
	}
	if (kind == EVENT_MARK && event->mark.has_private_message &&
	    !read_keeps_private(&pipeline->engine->read))
		event->mark.message = "";
	TRY_ALLOC(system_apply(pipeline->system, event));
	pipeline->filling.is_full |= work_steps > MAX_STEPS_OWED;
	bool is_timed =
		pipeline->needs & NEED_TIMELINE && (kind == EVENT_MARK || kind == EVENT_COUNTER);
	*is_kept = (pipeline->has_event_sinks || is_timed) &&
		   (kind != EVENT_MARK || admit_mark(pipeline, event));
	return NULL;
}

static struct unspool_error *let_sinks_peek(struct pipeline *pipeline, const struct event *event)
{
	for_each_sink(sink, pipeline->engine, peek)
		TRY(sink->peek(sink, pipeline->input, event, pipeline->system));
	return NULL;
}

// These are the bytes of its dump, or of its frames if there are unusually many.
static inline size_t stack_bytes_of(const struct sample *sample)
{
	size_t depth = sample->resolved ? sample->resolved->depth : sample->chain_length;
	return sample->stack.size + (depth > USUAL_DEPTH ? depth * sizeof(uint64_t) : 0);
}

// Counting all events, kept or not, bounds the arena and keeps progress coming.
static inline void count_event(struct pipeline *pipeline)
{
	struct filling *filling = &pipeline->filling;
	if (pipeline->repeats.is_active &&
	    filling->batch->count >= filling->checked + REPEATS_IN_FLIGHT) {
		filling->max_events += drop_repeats(pipeline, filling->batch, filling->checked);
		filling->max_events = MIN(filling->max_events, MAX_READ_FOR_A_BATCH);
		filling->checked = filling->batch->count;
	}
	filling->is_full |= ++filling->events_read >= filling->max_events ||
			    filling->stack_bytes >= BATCH_STACK_BYTES;
}

// Takes the event that is in the batch's next entry, and keeps it there if it is wanted.
static inline __attribute__((always_inline)) struct unspool_error *
accept_entry(struct pipeline *pipeline, struct batch *batch, struct batch_entry *entry)
{
	bool is_kept = false;
	if (unlikely(entry->event.kind != EVENT_SAMPLE))
		TRY(apply_event(pipeline, &entry->event, &is_kept));
	if (unlikely(pipeline->has_peeking_sinks))
		TRY(let_sinks_peek(pipeline, &entry->event));
	if (likely(entry->event.kind == EVENT_SAMPLE) && pipeline->needs & NEED_STACKS &&
	    admit_sample(pipeline, entry)) {
		is_kept = true;
		pipeline->filling.stack_bytes += stack_bytes_of(&entry->event.sample);
	}
	batch->count += is_kept;
	TRY_ALLOC(!is_kept || hold_lease(batch, entry->event.lease));
	count_event(pipeline);
	return NULL;
}

struct unspool_error *fill_from_transform(struct transform *tail, struct event *event)
{
	struct pipeline *pipeline = container_of(tail, struct pipeline, tail);
	if (pipeline->filling.is_full)
		TRY(pipeline_next_batch(pipeline));
	if (event->kind == EVENT_SAMPLE && pipeline_drops_sample(pipeline))
		return NULL;
	struct batch *batch = pipeline->filling.batch;
	batch->entries[batch->count].event = *event;
	return accept_entry(pipeline, batch, &batch->entries[batch->count]);
}

static struct unspool_error *transform_event(struct pipeline *pipeline, struct event event)
{
	uint64_t submitted = pipeline->submitted;
	size_t events_read = pipeline->filling.events_read;
	pipeline->is_read = event.kind == EVENT_END;
	TRY(engine_check_cancelled(pipeline->engine)); // A cancelled pipe looks as if it had ended.
	TRY(transform_pass(&pipeline->head, &event));
	if (pipeline->submitted == submitted && pipeline->filling.events_read == events_read)
		count_event(pipeline); // It was dropped, but it has taken room in the arena.
	return NULL;
}

// An input has told its clock by its first event that has a time.
static struct unspool_error *set_clock(struct pipeline *pipeline, const struct event *event)
{
	const struct origin *origin = &pipeline->input->origin;
	if (!event->time && event->kind != EVENT_SAMPLE && event->kind != EVENT_END)
		return NULL;
	uint64_t now = event->time ? clock_unix_time(&origin->clock, event->time) : 0;
	if (!now && (event->kind != EVENT_END || !origin->clock.has_unix_offset))
		return error_new(
			UNSPOOL_ERROR_NOT_FOUND,
			"%s: does not say at what time of day its samples were taken; give "
			"--time in seconds, or record with unspool or `perf record -k mono`",
			pipeline->input->name);
	uint64_t first = origin->recorded.first ? origin->recorded.first : now;
	filter_set_clock(&pipeline->engine->filter, &origin->clock,
			 (struct unix_span){ first, MAX(first, origin->recorded.last) });
	pipeline->awaits_clock = false;
	return NULL;
}

// Most samples are read straight into their batch.
struct unspool_error *fill_from_input(struct pipeline *pipeline)
{
	pipeline->awaits_clock = wall_range_is_set(&pipeline->engine->filter.wall);
	while (!pipeline->is_read) {
		if (unlikely(pipeline->filling.is_full))
			TRY(pipeline_next_batch(pipeline));
		struct batch *batch = pipeline->filling.batch;
		struct batch_entry *entry = &batch->entries[batch->count];
		pipeline->spent.events++;
		if (likely(!pipeline->spent.is_cut))
			TRY(input_next(pipeline->input, &batch->arena, &entry->event));
		else
			event_start(&entry->event, EVENT_END);
		if (unlikely(pipeline->awaits_clock))
			TRY(set_clock(pipeline, &entry->event));
		if (likely(entry->event.kind == EVENT_SAMPLE && !pipeline->transforms_see_samples))
			TRY(accept_entry(pipeline, batch, entry));
		else
			TRY(transform_event(pipeline, entry->event));
	}
	return NULL;
}

void empty_batch(struct batch *batch)
{
	for (struct batch_entry *entry = batch->entries; entry < batch->entries + batch->count;
	     entry++) {
		if (entry->event.kind == EVENT_SAMPLE)
			release_spaces(batch->pipeline, entry);
	}
	vec_for_each(lease, &batch->leases)
		lease_release(*lease);
	batch->count = batch->leases.count = batch->frames.count = 0;
	arena_reset(&batch->arena);
}
