// The first stage of the pipeline: events, in time order, into a batch.
#include "engine/pipeline.h"
#include "source/packed/contents.h"
#include "transform/trace/count.h"

// A batch keeps its samples' pages and frames in memory, so large stacks make for short batches.
#define BATCH_STACK_BYTES MIB
#define USUAL_DEPTH 256
#define MAX_READ_FOR_A_BATCH (32 * BATCH_ENTRIES)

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
	if (unlikely(event->sample.event_type >= pipeline->event_types.count) &&
	    !profile_map_event_types(profile, pipeline->input, &pipeline->event_types))
		return false;
	entry->event_type = pipeline->event_types.at[event->sample.event_type];
	if (profile->event_types.at[entry->event_type].is_filtered_out ||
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
	entry->request.prefetched_walk = NULL;
	entry->request.user =
		space_keep(user_space_for(pipeline, thread->process, &entry->request));
	entry->request.kernel = space_keep(machine->kernel_space);
	uint64_t tag = hash_pair(entry->event_type, entry->task) ^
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
		(event->kind == EVENT_MARK || event->kind == EVENT_COUNTER));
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

static inline struct unspool_error *next_event(struct batch *batch, struct event *event)
{
	struct pipeline *pipeline = batch->pipeline;
	return unlikely(pipeline->off_cpu) ? off_cpu_next(pipeline->off_cpu, &batch->arena, event)
					   : input_next(pipeline->input, &batch->arena, event);
}

// For all but samples. Says whether a later stage wants the event too.
static struct unspool_error *apply_event(struct pipeline *pipeline, struct event *event,
					 bool *is_kept)
{
	pipeline->has_ended = event->kind == EVENT_END;
	pipeline->has_ticked = event->kind == EVENT_TICK;
	if (pipeline->has_ended)
		return NULL;
	if (event->kind == EVENT_MARK && event->mark.has_private_message &&
	    !profile_keeps_private(pipeline->profile))
		event->mark.message = "";
	TRY_ALLOC(system_apply(pipeline->system, event));
	if (input_has_trace(pipeline->input))
		TRY(trace_note(&pipeline->trace, pipeline->input, pipeline->system, event));
	*is_kept = is_wanted_later(&pipeline->profile->plan, event) &&
		   (event->kind != EVENT_MARK || admit_mark(pipeline, event));
	return NULL;
}

// Those of its dump, or of its chain if that is unusually long.
static inline size_t stack_bytes_of(const struct pipeline *pipeline, const struct sample *sample)
{
	const struct packed_contents *packed = pipeline->input->origin.packed;
	size_t depth = unlikely(packed) && sample->packed_stack != NONE
			       ? packed->stacks.at[sample->packed_stack].depth
			       : sample->chain_length;
	return sample->stack.size + (depth > USUAL_DEPTH ? depth * sizeof(uint64_t) : 0);
}

// Reads one event, and keeps it in the batch if it is wanted there.
static inline struct unspool_error *read_entry(struct batch *batch, size_t *stack_bytes)
{
	struct pipeline *pipeline = batch->pipeline;
	struct batch_entry *entry = &batch->entries[batch->count];
	bool is_kept = false;
	TRY(next_event(batch, &entry->event));
	if (unlikely(entry->event.kind != EVENT_SAMPLE)) {
		TRY(apply_event(pipeline, &entry->event, &is_kept));
	} else if (!pipeline->profile->plan.wants_only_traces && admit_sample(pipeline, entry)) {
		is_kept = true;
		*stack_bytes += stack_bytes_of(pipeline, &entry->event.sample);
	}
	batch->count += is_kept;
	TRY_ALLOC(!is_kept || hold_lease(batch, entry->event.lease));
	return NULL;
}

struct unspool_error *fill_batch(struct batch *batch)
{
	struct pipeline *pipeline = batch->pipeline;
	size_t stack_bytes = 0, most_read = BATCH_ENTRIES, checked = 0;
	// Counting all events, kept or not, bounds the arena and keeps progress coming.
	for (size_t read = 0; read < most_read && stack_bytes < BATCH_STACK_BYTES; read++) {
		TRY(read_entry(batch, &stack_bytes));
		if (unlikely(pipeline->has_ended || pipeline->has_ticked))
			break;
		if (pipeline->repeats.is_active && batch->count >= checked + REPEATS_IN_FLIGHT) {
			most_read += drop_repeats(pipeline, batch, checked);
			most_read = MIN(most_read, MAX_READ_FOR_A_BATCH);
			checked = batch->count;
		}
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
