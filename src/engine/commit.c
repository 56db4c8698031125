// The last stage of the pipeline: an unwound batch goes into the profile, and on to the sinks.
#include "engine/pipeline.h"
#include "profile/observed.h"

#define STACKS_AHEAD 4

struct sums {
	uint64_t count, weight;
};

static inline struct sums sums_of(const struct pipeline *pipeline, const struct batch_entry *entry)
{
	const struct engine *engine = pipeline->engine;
	const struct sample *sample = &entry->event.sample;
	const struct profile_event_type *event_type =
		&engine->profile->event_types.at[entry->event_type];
	uint64_t count = sample_count(sample);
	if (likely(!event_type->has_no_counts))
		return (struct sums){ count, engine->options.flags & UNSPOOL_WEIGHT_SAMPLES &&
							     sample_role(sample) != ROLE_MOMENT
						     ? count
						     : sample->weight };
	int exponent = pipeline->input->event_types.at[sample->event_type].weight_exponent;
	count = decimal_in_units((struct decimal){ sample->weight, exponent },
				 event_type->exponent);
	return (struct sums){ count, count };
}

// A stack that a transform has replaced needs its data address in front of it again.
static bool amend_stack(struct batch *batch, struct batch_entry *entry)
{
	struct pipeline *pipeline = batch->pipeline;
	struct frame_list *frames = &batch->frames;
	struct unwound_stack stack = { frames, entry->first_frame, entry->frame_count };
	for (struct transform *each = pipeline->head.next; each; each = each->next) {
		if (each->amend && pipeline->needs & NEED_DATA) {
			struct frame data = frames->at[entry->first_frame - 1];
			if (!vec_push(frames, data))
				return false;
		}
		if (each->amend && !each->amend(each, &entry->event, &stack))
			return false;
	}
	if (stack.first != entry->first_frame)
		entry->stack_hash = stack_hash(frames->at + stack.first, stack.count);
	entry->first_frame = stack.first;
	entry->frame_count = stack.count;
	return true;
}

// This is all of the key but its stack.
static inline struct aggregate_key key_of(struct profile *profile, const struct batch *batch,
					  const struct batch_entry *entry)
{
	unsigned needs = batch->pipeline->needs;
	const struct sample *sample = &entry->event.sample;
	const struct frame *frames = batch->frames.at + entry->first_frame;
	struct aggregate_key key = { entry->event_type,
				     entry->task,
				     NONE,
				     NONE,
				     needs & NEED_CPUS ? entry->event.cpu : -1,
				     NONE };
	if (likely(!(needs & (NEED_DATA | NEED_LABELS))) || entry->is_filtered_out)
		return key;
	if (needs & NEED_DATA && sample->flags & SAMPLE_HAS_DATA_ADDRESS)
		key.data = stacks_add_frame(&profile->stacks, frames - 1);
	if (needs & NEED_LABELS && sample->detail && sample->detail->label_count)
		key.labels = profile_add_labels(profile, sample->detail->labels,
						sample->detail->label_count);
	return key;
}

static inline bool is_wanted_sample(const struct batch_entry *entry)
{
	return likely(entry->event.kind == EVENT_SAMPLE && !entry->is_filtered_out);
}

// The frames are in the cache of the thread that listed them.
static inline void prefetch_stacks_after(const struct profile *profile, const struct batch *batch,
					 size_t index)
{
	const struct batch_entry *entry = &batch->entries[index];
	if (index + 2 * STACKS_AHEAD < batch->count && is_wanted_sample(entry + 2 * STACKS_AHEAD))
		prefetch_range(batch->frames.at + entry[2 * STACKS_AHEAD].first_frame,
			       entry[2 * STACKS_AHEAD].frame_count * sizeof(struct frame));
	if (index + STACKS_AHEAD < batch->count && is_wanted_sample(entry += STACKS_AHEAD))
		stacks_prefetch(&profile->stacks, batch->frames.at + entry->first_frame,
				entry->frame_count, entry->stack_hash);
}

// The key of a sample that is filtered out gets no stack. False if memory ran out.
static bool find_keys(struct profile *profile, const struct batch *batch,
		      struct aggregate_key *keys)
{
	for (size_t i = 0; i < batch->count; i++)
		if (likely(batch->entries[i].event.kind == EVENT_SAMPLE))
			keys[i] = key_of(profile, batch, &batch->entries[i]);
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		prefetch_stacks_after(profile, batch, i);
		if (!is_wanted_sample(entry))
			continue;
		keys[i].stack = stacks_add(&profile->stacks, batch->frames.at + entry->first_frame,
					   entry->frame_count, entry->stack_hash);
		if (keys[i].stack == NONE)
			return false;
		table_prefetch(&profile->aggregate_table, aggregate_hash(&keys[i]));
	}
	return true;
}

// False if memory ran out.
static inline bool add_sample(struct profile *profile, const struct batch *batch,
			      const struct batch_entry *entry, const struct aggregate_key *key)
{
	struct pipeline *pipeline = batch->pipeline;
	if (unlikely(entry->is_filtered_out))
		return true;
	enum sample_role role = sample_role(&entry->event.sample);
	struct sums sums = sums_of(pipeline, entry);
	struct timed_sample timed = { entry->event.time, sums.weight };
	if (unlikely(role == ROLE_CALLS))
		return vec_push(&profile->calls, (struct aggregate){ *key, sums.count });
	if (unlikely(role == ROLE_MOMENT)) {
		pipeline->has_late_samples = true;
		if (!(pipeline->needs & NEED_TIMELINE))
			return true;
		sums = (struct sums){ 0 };
	}
	timed.aggregate = profile_add_to_aggregate(profile, key, sums.count, sums.weight);
	if (timed.aggregate == NONE)
		return false;
	if (entry->repeat_hash)
		repeats_remember(&pipeline->repeats, entry, timed.aggregate,
				 batch->frames.at + entry->first_frame);
	return !(pipeline->needs & NEED_TIMELINE) || role == ROLE_TOTAL ||
	       vec_push(&profile->timeline, timed);
}

static const char *kept(struct profile *profile, const char *string)
{
	string = string ? strings_intern(&profile->names.strings, string) : NULL;
	return string ? string : "";
}

static bool add_to_timeline(struct pipeline *pipeline, const struct event *event)
{
	struct profile *profile = pipeline->engine->profile;
	if (!(pipeline->needs & NEED_TIMELINE) ||
	    !filter_takes_time(&pipeline->engine->filter, event->time, pipeline->first_time))
		return true;
	if (event->kind == EVENT_COUNTER)
		return vec_push(&profile->readings,
				(struct counter_reading){
					event->time, pipeline->first_counter + event->counter.index,
					event->pid, event->counter.value });
	if (event->kind != EVENT_MARK)
		return true;
	struct mark mark = { kept(profile, event->mark.group), kept(profile, event->mark.name),
			     kept(profile, event->mark.message), event->mark.duration };
	return vec_push(&profile->marks,
			(struct timed_mark){ event->time, event->pid, event->tid, mark });
}

static struct unspool_error *pass_sample(const struct batch *batch, const struct batch_entry *entry,
					 const struct aggregate_key *key)
{
	const struct pipeline *pipeline = batch->pipeline;
	enum sample_role role = sample_role(&entry->event.sample);
	if (key->stack == NONE || role == ROLE_TOTAL || role == ROLE_CALLS)
		return NULL;
	const struct frame *frames = batch->frames.at + entry->first_frame;
	size_t count = entry->frame_count - 1;
	struct sums sums = sums_of(pipeline, entry);
	struct observed_sample sample = { pipeline->input, &entry->event,	 *key,
					  sums.count,	   sums.weight,		 frames,
					  count,	   frames[count].offset, &entry->request };
	// Only reports ask for fields, and those take no samples.
	if (unlikely(pipeline->needs & NEED_FIELDS) && key->labels != NONE)
		sample.key.labels = profile_copy_labels(
			pipeline->engine->profile, pipeline->engine->profile, key->labels, false);
	for_each_sink(sink, pipeline->engine, sample)
		TRY(sink->sample(sink, pipeline->engine->profile, &sample));
	return NULL;
}

static struct unspool_error *pass_to_sinks(const struct batch *batch,
					   const struct aggregate_key *keys)
{
	const struct pipeline *pipeline = batch->pipeline;
	struct engine *engine = pipeline->engine;
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		if (entry->event.kind == EVENT_SAMPLE) {
			TRY(pass_sample(batch, entry, &keys[i]));
			continue;
		}
		for_each_sink(sink, engine, event)
			TRY(sink->event(sink, pipeline->engine->profile, &entry->event));
	}
	return NULL;
}

struct unspool_error *commit_batch(struct batch *batch)
{
	struct pipeline *pipeline = batch->pipeline;
	struct profile *profile = pipeline->engine->profile;
	struct aggregate_key keys[BATCH_ENTRIES];
	size_t known_frames = profile->stacks.frames.count;
	for (size_t i = 0; pipeline->amends_stacks && i < batch->count; i++)
		if (batch->entries[i].event.kind == EVENT_SAMPLE)
			TRY_ALLOC(amend_stack(batch, &batch->entries[i]));
	pipeline->spent.steps += batch->frames.count;
	TRY_ALLOC(!filter_looks_at_stacks(&pipeline->engine->filter) || filter_stacks(batch));
	TRY_ALLOC(find_keys(profile, batch, keys));
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		if (likely(entry->event.kind == EVENT_SAMPLE))
			TRY_ALLOC(add_sample(profile, batch, entry, &keys[i]));
		else
			TRY_ALLOC(add_to_timeline(pipeline, &entry->event));
	}
	pipeline_note_frames(pipeline, known_frames);
	if (!pipeline->has_sample_sinks && !pipeline->has_event_sinks)
		return NULL;
	if (pipeline->needs & NEED_NAMED_SAMPLES)
		TRY_ALLOC(names_update(&profile->names, &profile->stacks, profile->modules,
				       pipeline->engine->pool));
	engine_limit_tables(pipeline->engine);
	return engine_end_table_limit(pipeline->engine, pass_to_sinks(batch, keys));
}
