// Everything is added again in its order of first appearance, which gives it the number that it
// would have had.
#include "profile/narrow.h"

#include "model/read.h"
#include "profile/build.h"
#include "profile/functions.h"

struct narrower {
	struct profile *to;
	const struct profile *from;
	unsigned needs;
	uint32_t *tasks, *aggregates; // These give the new number for each of the old.
};

static void narrower_free(struct narrower *narrower)
{
	free(narrower->tasks);
	free(narrower->aggregates);
}

static bool add_description(struct profile *to, const struct profile *from)
{
	to->first_time = from->first_time;
	to->last_time = from->last_time;
	to->flush_time = from->flush_time;
	vec_for_each(each, &from->event_types) {
		if (!vec_push(&to->event_types, *each))
			return false;
		vec_last(&to->event_types)->samples = vec_last(&to->event_types)->weight = 0;
	}
	vec_for_each(source, &from->sources)
		if (!profile_add_source(to, *source))
			return false;
	return true;
}

static bool add_tasks(const struct narrower *narrower)
{
	const struct profile *from = narrower->from;
	bool has_ids = narrower->needs & NEED_THREADS;
	for (size_t i = 0; i < from->tasks.count; i++) {
		const struct task *task = &from->tasks.at[i];
		struct task_names names = { profile_string(from, task->comm),
					    profile_string(from, task->thread_name),
					    has_ids ? profile_string(from, task->process_name)
						    : NULL };
		narrower->tasks[i] =
			profile_add_task(narrower->to, has_ids ? task->pid : -1,
					 has_ids ? task->tid : -1, names, task->is_filtered_out);
		if (narrower->tasks[i] == NONE)
			return false;
	}
	return true;
}

static bool add_stacks(const struct narrower *narrower)
{
	const struct stacks *from = &narrower->from->stacks;
	struct stacks *to = &narrower->to->stacks;
	for (uint32_t i = 0; i < from->frames.count; i++) {
		struct frame frame = stacks_frame(from, i);
		if ((narrower->needs & NEED_DATA || !(frame.flags & FRAME_DATA)) &&
		    stacks_add_frame(to, &frame) == NONE)
			return false;
	}
	vec_for_each(node, &from->nodes) {
		struct frame frame = stacks_frame(from, node->frame);
		if (stacks_add_call(to, node->parent, &frame) == NONE)
			return false;
	}
	return true;
}

static struct aggregate_key narrow_key(const struct narrower *narrower,
				       const struct aggregate_key *old)
{
	const struct profile *from = narrower->from;
	struct aggregate_key key = { old->event_type,
				     narrower->tasks[old->task],
				     old->stack,
				     .data = NONE,
				     .cpu = narrower->needs & NEED_CPUS ? old->cpu : -1,
				     .labels = NONE };
	if (narrower->needs & NEED_DATA && old->data != NONE) {
		struct frame data = stacks_frame(&from->stacks, old->data);
		key.data = stacks_add_frame(&narrower->to->stacks, &data);
	}
	if (narrower->needs & NEED_LABELS && old->labels != NONE)
		key.labels = profile_copy_labels(narrower->to, from, old->labels,
						 narrower->needs & NEED_FIELDS);
	return key;
}

// There are no `calls` to add, since only sinks with equal needs share a hardware trace.
static bool add_aggregates(const struct narrower *narrower)
{
	for (size_t i = 0; i < narrower->from->aggregates.count; i++) {
		const struct aggregate *old = &narrower->from->aggregates.at[i];
		struct aggregate_key key = narrow_key(narrower, &old->key);
		narrower->aggregates[i] =
			profile_add_to_aggregate(narrower->to, &key, old->samples, old->weight);
		if (narrower->aggregates[i] == NONE)
			return false;
	}
	return true;
}

static bool add_mark(struct profile *to, struct timed_mark timed)
{
	const char **texts[] = { &timed.mark.group, &timed.mark.name, &timed.mark.message };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (!(*texts[i] = strings_intern(&to->names.strings, *texts[i])))
			return false;
	return vec_push(&to->marks, timed);
}

static bool add_timeline(const struct narrower *narrower)
{
	struct profile *to = narrower->to;
	const struct profile *from = narrower->from;
	vec_for_each(sample, &from->timeline)
		if (!vec_push(&to->timeline,
			      (struct timed_sample){ sample->time, sample->weight,
						     narrower->aggregates[sample->aggregate] }))
			return false;
	vec_for_each(mark, &from->marks)
		if (!add_mark(to, *mark))
			return false;
	vec_for_each(reading, &from->readings)
		if (!vec_push(&to->readings, *reading))
			return false;
	vec_for_each(counter, &from->counters)
		if (!vec_push(&to->counters, *counter))
			return false;
	return true;
}

bool profile_narrow(struct profile *to, const struct profile *from, unsigned needs,
		    struct pool *pool)
{
	CLEANUP(narrower_free)
	struct narrower narrower = { to, from, needs, NEW_ARRAY(uint32_t, from->tasks.count),
				     NEW_ARRAY(uint32_t, from->aggregates.count) };
	return narrower.tasks && narrower.aggregates && add_description(to, from) &&
	       add_tasks(&narrower) && add_stacks(&narrower) && add_aggregates(&narrower) &&
	       (!(needs & NEED_TIMELINE) || add_timeline(&narrower)) &&
	       names_update(&to->names, &to->stacks, to->modules, pool) &&
	       functions_tell_apart(to) && !memory_failure();
}
