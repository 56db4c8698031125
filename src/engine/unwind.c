// The middle stage of the pipeline: the frames of each sample of a batch, on any thread.
#include "base/limits.h"
#include "base/work.h"
#include "engine/pipeline.h"

#define CHAINS_AHEAD 6

// Starts the walks of the first few stack dumps. Returns where the entries that have them end.
static struct batch_entry *start_walks(struct unwinder *unwinder, struct batch_entry *entry,
				       const struct batch_entry *end)
{
	struct stack_request *requests[WALKS_AT_ONCE];
	size_t count = 0;
	for (; entry < end && count < WALKS_AT_ONCE; entry++)
		if (entry->event.kind == EVENT_SAMPLE && entry->event.sample.stack.size)
			requests[count++] = &entry->request;
	unwinder_prefetch_walks(unwinder, requests, count);
	return entry;
}

// It is in the cache of the thread that read it, if in any.
static inline void prefetch_later_chain(const struct batch *batch, const struct batch_entry *entry)
{
	if (batch->entries + batch->count - entry <= CHAINS_AHEAD)
		return;
	const struct event *later = &entry[CHAINS_AHEAD].event;
	if (later->kind == EVENT_SAMPLE)
		prefetch_range(later->sample.chain, later->sample.chain_length * sizeof(uint64_t));
}

static inline struct frame frame_of(const uint32_t *module_ids, const struct resolved_frame *frame)
{
	uint32_t module = frame->is_in_table ? module_ids[frame->module] : frame->module;
	return (struct frame){ .offset = frame->offset, .module = module, .flags = frame->flags };
}

// The run-time addresses are those of the sample's own chain, which has one for each frame.
static inline uint64_t next_address(const struct sample *sample, size_t *position)
{
	while (*position < sample->chain_length) {
		uint64_t entry = sample->chain[(*position)++];
		if (entry < CHAIN_FIRST_MARKER)
			return entry;
	}
	return sample->chain_length ? 0 : sample->ip;
}

// An outermost frame that is a marker says why the stack ends.
static enum stack_end list_resolved(const uint32_t *module_ids, const struct sample *sample,
				    struct frame_list *frames)
{
	size_t position = 0, room = MIN((size_t)sample->resolved->depth, LIMIT_RESOLVED_DEPTH);
	if (!vec_reserve(frames, room))
		return END_DEPTH_LIMIT;
	for (const struct resolved_frame *each = sample->resolved; each; each = each->caller) {
		struct frame frame = frame_of(module_ids, each);
		if (likely(frame.module != MODULE_ID_MARKER))
			frame.address = next_address(sample, &position);
		else if (!each->caller && frame.offset < MARKER_STITCHED)
			return frame.offset;
		if (!room--)
			return END_DEPTH_LIMIT;
		frames->at[frames->count++] = frame;
	}
	return END_RECORDED;
}

static struct frame data_frame_of(struct unwinder *unwinder, const struct batch *batch,
				  const struct batch_entry *entry)
{
	const struct sample *sample = &entry->event.sample;
	if (!sample->resolved)
		return unwind_data_address(unwinder, &entry->request);
	struct frame data = { .offset = sample->data_address, MODULE_ID_UNKNOWN, FRAME_DATA };
	if (sample->detail && sample->detail->data)
		data = frame_of(batch->module_ids, sample->detail->data);
	data.address = sample->data_address;
	return data;
}

// What cannot be paid stays owed, so that the rest of the batch is dropped too.
static bool pay_steps(struct pipeline *pipeline)
{
	if (pipeline_drops_sample(pipeline))
		return false;
	pipeline->spent.steps += work_take();
	return true;
}

static inline void unwind_entry(struct unwinder *unwinder, struct batch *batch,
				struct batch_entry *entry)
{
	const struct sample *sample = &entry->event.sample;
	struct frame_list *frames = &batch->frames;
	entry->first_frame = entry->frame_count = 0;
	entry->is_filtered_out = false;
	if (batch->pipeline->needs & NEED_DATA) {
		if (!vec_push(frames, (struct frame){ .module = MODULE_ID_UNKNOWN }))
			return;
		if (sample->flags & SAMPLE_HAS_DATA_ADDRESS)
			*vec_last(frames) = data_frame_of(unwinder, batch, entry);
	}
	size_t first = frames->count;
	prefetch_later_chain(batch, entry);
	entry->is_filtered_out =
		unlikely(work_steps > MAX_STEPS_OWED) && !pay_steps(batch->pipeline);
	enum stack_end end = entry->is_filtered_out ? END_NO_STACK
			     : sample->resolved ? list_resolved(batch->module_ids, sample, frames)
						: unwind_sample(unwinder, &entry->request, frames);
	if (!vec_reserve(frames, 2))
		return;
	if (frames->count == first) // Every sample has a place, if only an unknown one.
		frames->at[frames->count++] = (struct frame){ .module = MODULE_ID_UNKNOWN };
	frames->at[frames->count++] = marker_frame(end);
	entry->first_frame = first;
	entry->frame_count = frames->count - first;
	entry->stack_hash = stack_hash(frames->at + first, entry->frame_count);
}

void unwind_batch(struct job *job, unsigned thread)
{
	struct batch *batch = container_of(job, struct batch, job);
	struct unwinder *unwinder = batch->pipeline->unwinders[thread];
	struct batch_entry *end = batch->entries + batch->count;
	for (struct batch_entry *entry = batch->entries; entry < end;)
		for (struct batch_entry *last = start_walks(unwinder, entry, end); entry < last;
		     entry++)
			if (entry->event.kind == EVENT_SAMPLE)
				unwind_entry(unwinder, batch, entry);
	batch->pipeline->spent.steps += work_take();
}

bool unwind_for_transform(struct transform_host *host, const struct event *event,
			  struct frame_list *frames)
{
	struct pipeline *pipeline = container_of(host, struct pipeline, host);
	frames->count = 0;
	if (event->sample.resolved) {
		if (!pipeline_add_table_modules(pipeline))
			return false;
		list_resolved(pipeline->module_ids, &event->sample, frames);
		return true;
	}
	if (!pipeline->own_unwinder)
		pipeline->own_unwinder = unwinder_new(&pipeline->input->origin);
	const struct machine *machine = system_machine(pipeline->system, event->machine);
	const struct thread *thread =
		machine ? system_thread(pipeline->system, machine->id, event->pid, event->tid)
			: NULL;
	if (!thread || !pipeline->own_unwinder)
		return false;
	struct stack_request request = { &event->sample, thread->process->space,
					 machine->kernel_space, .time = event->time };
	unwind_sample(pipeline->own_unwinder, &request, frames);
	return true;
}
