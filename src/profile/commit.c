// The last stage of the pipeline: an unwound batch goes into the profile.
#include "profile/pipeline.h"

// How many samples ahead to start fetching what their look-up will need.
#define PREFETCH_DISTANCE 8

static inline bool is_module_wanted(const struct profile *profile, uint32_t module)
{
	return likely(!profile->filter.dsos.count) ||
	       filter_takes_module(&profile->filter, profile->modules.all.at[module]->path);
}

static inline uint64_t weight_of(const struct profile *profile, const struct batch_entry *entry)
{
	return profile->options.flags & UNSPOOL_WEIGHT_SAMPLES ? 1 : entry->event.sample.weight;
}

// The key's stack is NONE if the sample is filtered out, or memory ran out.
static inline struct row_key intern(struct profile *profile, const struct batch *batch,
				    const struct batch_entry *entry)
{
	const struct frame *frames = batch->frames.at + entry->first_frame;
	unsigned keep = profile->plan.keep;
	struct row_key key = { entry->counter, entry->task, NONE, NONE,
			       keep & KEEP_CPUS ? entry->event.cpu : -1 };
	if (!is_module_wanted(profile, frames[0].module))
		return key;
	key.stack = stacks_add(&profile->stacks, frames, entry->frame_count, entry->stack_hash);
	if (keep & KEEP_DATA && entry->event.sample.flags & SAMPLE_HAS_DATA_ADDRESS)
		key.data = stacks_add_frame(&profile->stacks, &frames[entry->frame_count]);
	return key;
}

static inline bool add_sample(struct profile *profile, const struct batch_entry *entry,
			      const struct row_key *key)
{
	struct timed_sample timed = { entry->event.time, .weight = weight_of(profile, entry) };
	timed.row = profile_add_to_row(profile, key, 1, timed.weight);
	return timed.row != NONE &&
	       (!(profile->plan.keep & KEEP_TIMELINE) || vec_push(&profile->timeline, timed));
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
	if (event->kind == EVENT_GAUGE)
		return vec_push(&profile->readings,
				(struct gauge_reading){ event->time, pipeline->input,
							event->gauge.index, event->gauge.value });
	if (event->kind != EVENT_MARK)
		return true;
	struct mark mark = { kept(profile, event->mark.group), kept(profile, event->mark.name),
			     kept(profile, event->mark.message), event->mark.duration };
	return vec_push(&profile->marks,
			(struct timed_mark){ event->time, event->pid, event->tid, mark });
}

static struct unspool_error *tell_observers(const struct batch *batch, const struct row_key *keys)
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
							  weight_of(profile, entry),
							  frames,
							  count,
							  frames[count].offset };
			TRY(plan->on_sample(plan->context, profile, &sample));
		}
	}
	return NULL;
}

struct unspool_error *commit_batch(struct batch *batch)
{
	struct profile *profile = batch->pipeline->profile;
	struct row_key keys[BATCH_ENTRIES];
	size_t known_frames = profile->stacks.frames.count;
	for (size_t i = 0; i < batch->count; i++) {
		const struct batch_entry *entry = &batch->entries[i];
		if (i + PREFETCH_DISTANCE < batch->count)
			table_prefetch(&profile->stacks.node_table,
				       entry[PREFETCH_DISTANCE].stack_hash);
		if (unlikely(entry->event.kind != EVENT_SAMPLE)) {
			TRY_ALLOC(add_to_timeline(batch->pipeline, &entry->event));
			continue;
		}
		keys[i] = intern(profile, batch, entry);
		if (keys[i].stack != NONE)
			TRY_ALLOC(add_sample(profile, entry, &keys[i]));
	}
	profile_note_frames(profile, known_frames);
	return profile->plan.on_sample || profile->plan.on_event ? tell_observers(batch, keys)
								 : NULL;
}
