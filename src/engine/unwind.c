// The middle stage of the pipeline: the frames of each sample of a batch, on any thread.
#include "engine/packed_stacks.h"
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

static inline void unwind_entry(struct unwinder *unwinder, struct batch *batch,
				struct batch_entry *entry)
{
	const struct packed_stacks *packed = batch->pipeline->packed;
	const struct sample *sample = &entry->event.sample;
	struct frame_list *frames = &batch->frames;
	size_t first = frames->count;
	prefetch_later_chain(batch, entry);
	enum stack_end end = packed && sample->packed_stack != NONE
				     ? packed_stack_of(packed, sample, sample->packed_stack, frames)
				     : unwind_sample(unwinder, &entry->request, frames);
	entry->first_frame = first;
	entry->frame_count = 0;
	if (!vec_reserve(frames, 3))
		return;
	if (frames->count == first) // every sample has a place, if only an unknown one
		frames->at[frames->count++] = (struct frame){ .module = MODULE_ID_UNKNOWN };
	frames->at[frames->count++] = marker_frame(end);
	entry->frame_count = frames->count - first;
	entry->stack_hash = stack_hash(frames->at + first, entry->frame_count);
	if (batch->pipeline->profile->plan.keep & KEEP_DATA)
		frames->at[frames->count++] =
			packed ? packed_data_of(packed, sample, sample->packed_data)
			       : unwind_data_address(unwinder, &entry->request);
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
}
