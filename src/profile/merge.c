// Adding one sealed profile to another.
#include "profile/build.h"
#include "profile/folded.h"
#include "profile/functions.h"

struct merger {
	struct profile *to;
	const struct profile *from;
	uint32_t *frames, *stacks; // These give the new number for each of the old.
};

static void merger_free(struct merger *merger)
{
	free(merger->frames);
	free(merger->stacks);
}

// A place leads to its folded frame, whichever function a caller has shown it to be.
static bool merge_callee(const struct merger *merger, uint32_t node)
{
	struct profile *to = merger->to;
	const struct names *from = &merger->from->names;
	uint32_t frame = merger->from->stacks.nodes.at[node].frame, merged = merger->stacks[node];
	if (!from->has_folded || frame_is_folded(from, frame) ||
	    !frame_is_folded(&to->names, to->stacks.nodes.at[merged].frame))
		return true;
	uint32_t function = functions_copy(&to->names, from, frame_function(from, frame));
	return function != NONE && folded_set_function(&to->names, &to->stacks, merged, function);
}

static bool merge_stacks(struct merger *merger)
{
	struct profile *to = merger->to;
	const struct stacks *from = &merger->from->stacks;
	for (uint32_t i = 0; i < from->frames.count; i++) {
		struct frame frame = stacks_frame(from, i);
		merger->frames[i] = stacks_add_frame(&to->stacks, &frame);
		if (merger->frames[i] == NONE ||
		    (merger->frames[i] == to->names.frames.count &&
		     !names_copy_frame(&to->names, &merger->from->names, i)))
			return false;
	}
	for (uint32_t i = 0; i < from->nodes.count; i++) {
		uint32_t parent = from->nodes.at[i].parent;
		struct frame frame = stacks_frame(from, from->nodes.at[i].frame);
		merger->stacks[i] = stacks_add_call(
			&to->stacks, parent == NONE ? NONE : merger->stacks[parent], &frame);
		if (merger->stacks[i] == NONE || !merge_callee(merger, i))
			return false;
	}
	return true;
}

// Gives the key its numbers in the other profile. False if memory ran out.
static bool merge_key(const struct merger *merger, struct aggregate_key *key)
{
	const struct profile *from = merger->from;
	const struct task *task = &from->tasks.at[key->task];
	struct task_names names = { profile_string(from, task->comm),
				    profile_string(from, task->thread_name),
				    profile_string(from, task->process_name) };
	key->task = profile_add_task(merger->to, task->pid, task->tid, names, false);
	key->stack = merger->stacks[key->stack];
	key->data = key->data == NONE ? NONE : merger->frames[key->data];
	return key->task != NONE &&
	       (key->labels == NONE ||
		(key->labels = profile_copy_labels(merger->to, from, key->labels, true)) != NONE);
}

static bool merge_sums(const struct merger *merger)
{
	vec_for_each(each, &merger->from->aggregates) {
		struct aggregate_key key = each->key;
		if (!merge_key(merger, &key) ||
		    profile_add_to_aggregate(merger->to, &key, each->samples, each->weight) == NONE)
			return false;
	}
	vec_for_each(each, &merger->from->calls) {
		struct aggregate calls = *each;
		if (!merge_key(merger, &calls.key) || !vec_push(&merger->to->calls, calls))
			return false;
	}
	return true;
}

// A later profile of a read knows all that an earlier one did of its sources.
static bool merge_description(struct profile *to, const struct profile *from)
{
	if (from->first_time && (!to->first_time || from->first_time < to->first_time))
		to->first_time = from->first_time;
	to->last_time = MAX(to->last_time, from->last_time);
	to->sources.count = 0;
	vec_for_each(source, &from->sources)
		if (!profile_add_source(to, *source))
			return false;
	return true;
}

bool profile_merge(struct profile *profile, const struct profile *more)
{
	CLEANUP(merger_free)
	struct merger merger = { profile, more, NEW_ARRAY(uint32_t, more->stacks.frames.count),
				 NEW_ARRAY(uint32_t, more->stacks.nodes.count) };
	return merger.frames && merger.stacks && merge_stacks(&merger) && merge_sums(&merger) &&
	       merge_description(profile, more) && functions_tell_apart(profile);
}
