#include "engine/privacy.h"

#include "model/private.h"
#include "source/ibs.h"

static bool picks_tasks(const struct filter *filter)
{
	return filter->pids.count || filter->tids.count || filter->comms.count ||
	       filter->thread_names.count;
}

// These filters look at what a sample is, and so say nothing of a mark.
static bool picks_samples(const struct profile *profile)
{
	const struct filter *filter = &profile->filter;
	return filter->cpus.count || filter->events.count || filter->dsos.count ||
	       filter->only_kernel || filter->only_user ||
	       ibs_filter_is_set(&profile->inputs.at[0]->ibs_filter);
}

bool profile_is_filtered(const struct profile *profile)
{
	return picks_tasks(&profile->filter) || picks_samples(profile) || profile->options.time;
}

static bool has_samples_of(const struct profile *profile, const char *program)
{
	vec_for_each(aggregate, &profile->aggregates) {
		const struct task *task = &profile->tasks.at[aggregate->key.task];
		if (program_has_comm(program, profile_string(profile, task->comm)) ||
		    program_has_comm(program, profile_string(profile, task->process_name)))
			return true;
	}
	return false;
}

const char *profile_shared_fact(const struct profile *profile, const struct fact *fact)
{
	if (same_string(fact->key, "command") && profile_is_filtered(profile) &&
	    !(fact->public_value && has_samples_of(profile, fact->public_value)))
		return NULL;
	return profile_keeps_private(profile) ? fact->value : fact->public_value;
}

bool profile_keeps_without_samples(const struct profile *profile, enum event_kind kind)
{
	return picks_tasks(&profile->filter) ? kind == EVENT_MARK : !picks_samples(profile);
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

struct pids {
	VEC(int32_t);
};

// What belongs to no process concerns them all.
static bool is_among(const struct pids *pids, int32_t pid)
{
	return pid < 0 ||
	       (pids->count && bsearch(&pid, pids->at, pids->count, sizeof pid, compare_pids));
}

bool profile_drop_others(struct profile *profile)
{
	AUTO_VEC struct pids sampled = { 0 };
	if (!profile_is_filtered(profile) || !(profile->marks.count + profile->readings.count))
		return true;
	vec_for_each(aggregate, &profile->aggregates)
		if (!vec_push(&sampled, profile->tasks.at[aggregate->key.task].pid))
			return false;
	vec_sort(&sampled, compare_pids);
	size_t marks = 0, readings = 0;
	vec_for_each(mark, &profile->marks)
		if (is_among(&sampled, mark->pid) ||
		    profile_keeps_without_samples(profile, EVENT_MARK))
			profile->marks.at[marks++] = *mark;
	vec_for_each(reading, &profile->readings)
		if (is_among(&sampled, reading->pid) ||
		    profile_keeps_without_samples(profile, EVENT_COUNTER))
			profile->readings.at[readings++] = *reading;
	profile->marks.count = marks;
	profile->readings.count = readings;
	return true;
}
