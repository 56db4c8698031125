#include "profile/pipeline.h"

#include "profile/packed_stacks.h"
#include "profile/stitch.h"
#include "profile/traced.h"

// A batch keeps its samples' pages resident, so large stack dumps make for short batches.
#define BATCH_STACK_BYTES MIB
#define MOST_BATCHES 24
#define MOST_READ_FOR_A_BATCH (32 * BATCH_ENTRIES)
#define CACHE_LINE ((size_t)64)

static inline bool has_stack_dump(const struct batch *batch, const struct batch_entry *entry)
{
	return entry < batch->entries + batch->count && entry->event.kind == EVENT_SAMPLE &&
	       entry->event.sample.stack.size;
}

// Fetches what the next sample will need, and the registers that say the same of the one after.
static inline void prefetch_after(struct unwinder *unwinder, const struct batch *batch,
				  const struct batch_entry *entry)
{
	if (!has_stack_dump(batch, entry + 1))
		return;
	if (has_stack_dump(batch, entry + 2)) {
		const struct sample *later = &entry[2].event.sample;
		__builtin_prefetch(later->registers);
		__builtin_prefetch(later->stack.at - 2 * CACHE_LINE);
	}
	unwinder_prefetch(unwinder, &entry[1].event.sample);
}

static void unwind_batch(struct job *job, unsigned thread)
{
	struct batch *batch = container_of(job, struct batch, job);
	struct unwinder *unwinder = batch->pipeline->unwinders[thread];
	const struct packed_stacks *packed = batch->pipeline->packed;
	struct frame_list *frames = &batch->frames;
	bool keeps_data = batch->pipeline->profile->plan.keep & KEEP_DATA;
	for (struct batch_entry *entry = batch->entries; entry < batch->entries + batch->count;
	     entry++) {
		if (entry->event.kind != EVENT_SAMPLE)
			continue;
		prefetch_after(unwinder, batch, entry);
		size_t first = frames->count;
		const struct sample *sample = &entry->event.sample;
		enum stack_end end =
			packed && sample->packed_stack != NONE
				? packed_stack_of(packed, sample, sample->packed_stack, frames)
				: unwind_sample(unwinder, &entry->request, frames);
		entry->first_frame = first;
		entry->frame_count = 0;
		if (!vec_reserve(frames, 3))
			continue;
		if (frames->count == first) // every sample has a place, if only an unknown one
			frames->at[frames->count++] = (struct frame){ .module = MODULE_ID_UNKNOWN };
		frames->at[frames->count++] = marker_frame(end);
		entry->frame_count = frames->count - first;
		entry->stack_hash = stack_hash(frames->at + first, entry->frame_count);
		if (keeps_data)
			frames->at[frames->count++] =
				packed ? packed_data_of(packed, sample, sample->packed_data)
				       : unwind_data_address(unwinder, &entry->request);
	}
}

static void note_time(struct pipeline *pipeline, uint64_t time)
{
	struct profile *profile = pipeline->profile;
	if (unlikely(!pipeline->first_time && time)) {
		pipeline->first_time = time;
		profile->first_time = profile->first_time ? MIN(profile->first_time, time) : time;
	}
	profile->last_time = MAX(profile->last_time, time);
}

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

// False if the sample is filtered out, or memory ran out.
static inline bool admit_sample(struct pipeline *pipeline, struct batch_entry *entry)
{
	struct profile *profile = pipeline->profile;
	const struct event *event = &entry->event;
	note_time(pipeline, event->time);
	if (unlikely(event->sample.counter >= pipeline->counters.count) &&
	    !profile_map_counters(profile, pipeline->input, &pipeline->counters))
		return false;
	entry->counter = pipeline->counters.at[event->sample.counter];
	if (profile->counters.at[entry->counter].is_filtered_out ||
	    (profile->filter.looks_at_samples &&
	     !filter_takes_sample(&profile->filter, event, pipeline->first_time)))
		return false;
	struct machine *machine = system_machine(pipeline->system, event->machine);
	struct thread *thread =
		machine ? system_thread(pipeline->system, machine->id, event->pid, event->tid)
			: NULL;
	entry->task = thread ? profile_task_of(profile, thread) : NONE;
	if (entry->task == NONE || profile->tasks.at[entry->task].is_filtered_out)
		return false;
	entry->request.sample = &event->sample;
	entry->request.time = event->time;
	entry->request.user =
		space_keep(user_space_for(pipeline, thread->process, &entry->request));
	entry->request.kernel = space_keep(machine->kernel_space);
	uint64_t tag = hash_pair(entry->counter, entry->task) ^
		       (profile->plan.keep & KEEP_CPUS ? (uint32_t)event->cpu : 0);
	entry->repeat_key = repeats_key(&pipeline->repeats, &entry->request, tag);
	return true;
}

// A mark that belongs to no process concerns them all. False if memory ran out, too.
static bool admit_mark(struct pipeline *pipeline, const struct event *event)
{
	struct profile *profile = pipeline->profile;
	const struct filter *filter = &profile->filter;
	if (event->pid < 0)
		return true;
	if (!filter_takes_ids(filter, event->pid, event->tid < 0 ? event->pid : event->tid))
		return false;
	if (!filter->comms.count && !filter->thread_names.count)
		return true;
	struct thread *thread =
		system_thread(pipeline->system, event->machine, event->pid, event->tid);
	uint32_t task = thread ? profile_task_of(profile, thread) : NONE;
	return task != NONE && !profile->tasks.at[task].is_filtered_out;
}

static inline void release_spaces(struct pipeline *pipeline, struct batch_entry *entry)
{
	space_release(&pipeline->system->spaces, &entry->request.user);
	space_release(&pipeline->system->spaces, &entry->request.kernel);
}

// Takes the repeats from `first` on out of the batch, and gives their number.
static size_t drop_repeats(struct pipeline *pipeline, struct batch *batch, size_t first)
{
	bool weighs_one = pipeline->profile->options.flags & UNSPOOL_WEIGHT_SAMPLES;
	struct batch_entry *kept = batch->entries + first, *end = batch->entries + batch->count;
	for (struct batch_entry *entry = kept; entry < end; entry++) {
		if (entry->event.kind == EVENT_SAMPLE &&
		    repeats_add(&pipeline->repeats, entry->repeat_key,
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

static bool is_wanted_later(const struct plan *plan, const struct event *event)
{
	return plan->on_event || event->kind == EVENT_TICK ||
	       (plan->keep & KEEP_TIMELINE &&
		(event->kind == EVENT_MARK || event->kind == EVENT_GAUGE));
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

static struct unspool_error *fill_batch(struct pipeline *pipeline, struct batch *batch)
{
	size_t stack_bytes = 0, most_read = BATCH_ENTRIES, checked = 0;
	// Counting all events, kept or not, bounds the arena and keeps progress coming.
	for (size_t read = 0; read < most_read && stack_bytes < BATCH_STACK_BYTES; read++) {
		struct batch_entry *entry = &batch->entries[batch->count];
		struct event *event = &entry->event;
		TRY(unlikely(pipeline->off_cpu)
			    ? off_cpu_next(pipeline->off_cpu, &batch->arena, event)
			    : input_next(pipeline->input, &batch->arena, event));
		if (unlikely(event->kind == EVENT_END)) {
			pipeline->has_ended = true;
			break;
		}
		if (likely(event->kind == EVENT_SAMPLE)) {
			if (pipeline->profile->plan.wants_only_traces ||
			    !admit_sample(pipeline, entry))
				continue;
			stack_bytes += event->sample.stack.size;
		} else {
			TRY_ALLOC(system_apply(pipeline->system, event));
			if (input_has_trace(pipeline->input))
				TRY(trace_note(&pipeline->trace, pipeline->input, pipeline->system,
					       event));
			if (!is_wanted_later(&pipeline->profile->plan, event) ||
			    (event->kind == EVENT_MARK && !admit_mark(pipeline, event)))
				continue;
		}
		batch->count++;
		TRY_ALLOC(hold_lease(batch, event->lease));
		if (unlikely(event->kind == EVENT_TICK)) {
			pipeline->has_ticked = true;
			break;
		}
		if (pipeline->repeats.is_active && batch->count >= checked + REPEATS_IN_FLIGHT) {
			most_read += drop_repeats(pipeline, batch, checked);
			most_read = MIN(most_read, MOST_READ_FOR_A_BATCH);
			checked = batch->count;
		}
	}
	return NULL;
}

static void empty_batch(struct pipeline *pipeline, struct batch *batch)
{
	for (struct batch_entry *entry = batch->entries; entry < batch->entries + batch->count;
	     entry++) {
		if (entry->event.kind == EVENT_SAMPLE)
			release_spaces(pipeline, entry);
	}
	vec_for_each(lease, &batch->leases)
		lease_release(*lease);
	batch->count = batch->leases.count = batch->frames.count = 0;
	arena_reset(&batch->arena);
}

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
	empty_batch(pipeline, batch);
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
	TRY(fill_batch(pipeline, *slot));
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
		pipeline->has_ticked = false;
		notify_progress(&profile->notifier, "reading", input->bytes_done,
				input->bytes_total);
	}
	while (pipeline->committed < pipeline->submitted)
		TRY(commit_oldest(pipeline));
	repeats_finish(&pipeline->repeats, profile);
	TRY_ALLOC(profile_map_counters(profile, input, &pipeline->counters));
	return pipeline->trace ? profile_add_trace(profile, pipeline->trace, &pipeline->counters)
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
		empty_batch(pipeline, batch);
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
	vec_free(&pipeline->counters);
	trace_free(pipeline->trace);
	system_free(pipeline->system);
}

static bool wants_off_cpu(const struct filter *filter)
{
	return filter->events.count && (filter_takes_counter(filter, OFF_CPU_EVENT) ||
					filter_takes_counter(filter, WALL_EVENT));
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
		.batch_count = MIN(3 * threads - 2, MOST_BATCHES),
	};
	pipeline.batches = NEW_ARRAY(struct batch *, pipeline.batch_count);
	TRY_ALLOC(pipeline.system && pipeline.unwinders && pipeline.batches);
	for (unsigned i = 0; i < threads; i++)
		TRY_ALLOC(pipeline.unwinders[i] = unwinder_new(&input->origin));
	if (input->origin.packed)
		TRY_ALLOC(pipeline.packed = packed_stacks_new(
				  input->origin.packed, &profile->modules,
				  system_machine(pipeline.system, MACHINE_HOST)->kernel));
	if (wants_off_cpu(&profile->filter))
		TRY_ALLOC(pipeline.off_cpu = off_cpu_new(input));
	if (profile->options.flags & UNSPOOL_STITCH && input->origin.packed)
		notify_warning(&profile->notifier,
			       "%s: is packed, and has no dumps to stitch by; give --stitch to "
			       "`unspool pack` or `unspool record`",
			       input->name);
	else if (profile->options.flags & UNSPOOL_STITCH)
		TRY_ALLOC(pipeline.stitcher = stitcher_new());
	return run(&pipeline);
}
