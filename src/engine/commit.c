// The last stage of the pipeline: an unwound batch goes into the profile.
#include "engine/pipeline.h"

static inline bool is_module_wanted(const struct profile *profile, uint32_t module)
{
	return likely(!profile->filter.dsos.count) ||
	       filter_takes_module(&profile->filter, profile->modules.all.at[module]->path);
}

static inline uint64_t weight_of(const struct batch *batch, const struct batch_entry *entry)
{
	const struct profile *profile = batch->pipeline->profile;
	const struct sample *sample = &entry->event.sample;
	const struct profile_event_type *event_type = &profile->event_types.at[entry->event_type];
	if (likely(!event_type->has_no_counts))
		return profile->options.flags & UNSPOOL_WEIGHT_SAMPLES ? 1 : sample->weight;
	int exponent = batch->pipeline->input->event_types.at[sample->event_type].weight_exponent;
	return decimal_in_units((struct decimal){ sample->weight, exponent }, event_type->exponent);
}

// All of the key but its stack.
static inline struct aggregate_key key_of(struct profile *profile, const struct batch *batch,
					  const struct batch_entry *entry)
{
	unsigned keep = profile->plan.keep;
	struct aggregate_key key = { entry->event_type, entry->task, NONE, NONE,
				     keep & KEEP_CPUS ? entry->event.cpu : -1 };
	if (unlikely(keep & KEEP_DATA) && entry->event.sample.flags & SAMPLE_HAS_DATA_ADDRESS &&
	    is_module_wanted(profile, batch->frames.at[entry->first_frame].module))
		key.data = stacks_add_frame(
			&profile->stacks,
			&batch->frames.at[entry->first_frame + entry->frame_count]);
	return key;
}

// A look-up misses the cache twice. Going over the whole batch for each miss lets them overlap.
static void prefetch_aggregates(struct profile *profile, const struct batch *batch,
				struct aggregate_key *keys, uint64_t *hashes)
{
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		hashes[i] = 0;
		if (likely(entry->event.kind == EVENT_SAMPLE)) {
			keys[i] = key_of(profile, batch, entry);
			hashes[i] = aggregate_hash(&keys[i], entry->stack_hash);
			table_prefetch(&profile->aggregate_table, hashes[i]);
		}
	}
	for (size_t i = 0; i < batch->count; i++) {
		uint32_t position = hashes[i];
		uint32_t aggregate =
			table_next_match(&profile->aggregate_table, hashes[i], &position);
		if (aggregate != NONE)
			__builtin_prefetch(&profile->aggregates.at[aggregate].hash);
		else if (hashes[i])
			stacks_prefetch(&profile->stacks,
					batch->frames.at + batch->entries[i].first_frame,
					batch->entries[i].frame_count);
	}
}

// Fills in the key's stack, unless the sample is filtered out. False if memory ran out.
static inline bool add_sample(struct profile *profile, const struct batch *batch,
			      const struct batch_entry *entry, struct aggregate_key *key,
			      uint64_t hash)
{
	const struct frame *frames = batch->frames.at + entry->first_frame;
	struct timed_sample timed = { entry->event.time, weight_of(batch, entry),
				      profile_find_aggregate(profile, hash) };
	uint64_t samples =
		profile->event_types.at[entry->event_type].has_no_counts ? timed.weight : 1;
	if (likely(timed.aggregate != NONE)) {
		key->stack = profile->aggregates.at[timed.aggregate].key.stack;
		profile_add_at_aggregate(profile, timed.aggregate, samples, timed.weight);
	} else if (is_module_wanted(profile, frames[0].module)) {
		key->stack =
			stacks_add(&profile->stacks, frames, entry->frame_count, entry->stack_hash);
		if (key->stack == NONE || (timed.aggregate = profile_add_to_aggregate(
						   profile, key, samples, timed.weight)) == NONE)
			return false;
	}
	if (entry->repeat_key && timed.aggregate != NONE)
		repeats_remember(&batch->pipeline->repeats, profile, entry->repeat_key,
				 timed.aggregate, frames, entry->frame_count);
	return timed.aggregate == NONE || !(profile->plan.keep & KEEP_TIMELINE) ||
	       vec_push(&profile->timeline, timed);
}

static const char *kept(struct profile *profile, const char *string)
{
	string = string ? strings_intern(&profile->names.strings, string) : NULL;
	return string ? string : "";
}

static bool add_to_timeline(struct pipeline *pipeline, const struct event *event)
{
	struct profile *profile = pipeline->profile;
	if (!(profile->plan.keep & KEEP_TIMELINE) ||
	    !filter_takes_time(&profile->filter, event->time, pipeline->first_time))
		return true;
	if (event->kind == EVENT_COUNTER)
		return vec_push(&profile->readings,
				(struct counter_reading){ event->time, pipeline->input,
							  event->counter.index, event->pid,
							  event->counter.value });
	if (event->kind != EVENT_MARK)
		return true;
	struct mark mark = { kept(profile, event->mark.group), kept(profile, event->mark.name),
			     kept(profile, event->mark.message), event->mark.duration };
	return vec_push(&profile->marks,
			(struct timed_mark){ event->time, event->pid, event->tid, mark });
}

static struct unspool_error *tell_observers(const struct batch *batch,
					    const struct aggregate_key *keys)
{
	struct profile *profile = batch->pipeline->profile;
	const struct plan *plan = &profile->plan;
	const struct input *input = batch->pipeline->input;
	if (plan->on_sample && !plan->is_unnamed)
		TRY_ALLOC(names_update(&profile->names, &profile->stacks, &profile->modules,
				       profile->pool));
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		if (entry->event.kind != EVENT_SAMPLE) {
			if (plan->on_event)
				TRY(plan->on_event(plan->context, input, &entry->event));
		} else if (plan->on_sample && keys[i].stack != NONE) {
			const struct frame *frames = batch->frames.at + entry->first_frame;
			size_t count = entry->frame_count - 1;
			struct observed_sample sample = { input,
							  &entry->event,
							  keys[i],
							  weight_of(batch, entry),
							  frames,
							  count,
							  frames[count].offset,
							  &entry->request };
			TRY(plan->on_sample(plan->context, profile, &sample));
		}
	}
	return NULL;
}

struct unspool_error *commit_batch(struct batch *batch)
{
	struct profile *profile = batch->pipeline->profile;
	struct aggregate_key keys[BATCH_ENTRIES];
	uint64_t hashes[BATCH_ENTRIES];
	size_t known_frames = profile->stacks.frames.count;
	prefetch_aggregates(profile, batch, keys, hashes);
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		if (likely(entry->event.kind == EVENT_SAMPLE))
			TRY_ALLOC(add_sample(profile, batch, entry, &keys[i], hashes[i]));
		else
			TRY_ALLOC(add_to_timeline(batch->pipeline, &entry->event));
	}
	profile_note_frames(profile, known_frames);
	return profile->plan.on_sample || profile->plan.on_event ? tell_observers(batch, keys)
								 : NULL;
}
