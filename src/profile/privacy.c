#include "profile/privacy.h"

#include "model/private.h"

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

const char *profile_shared_fact(const struct profile *profile, const struct read *read,
				const struct fact *fact)
{
	if (same_string(fact->key, "command") && filter_is_set(read->filter) &&
	    !(fact->public_value && has_samples_of(profile, fact->public_value)))
		return NULL;
	return read_keeps_private(read) ? fact->value : fact->public_value;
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

bool profile_drop_others(struct profile *profile, const struct filter *filter)
{
	AUTO_VEC struct pids sampled = { 0 };
	if (!filter_is_set(filter) || !(profile->marks.count + profile->readings.count))
		return true;
	vec_for_each(aggregate, &profile->aggregates)
		if (!vec_push(&sampled, profile->tasks.at[aggregate->key.task].pid))
			return false;
	vec_sort(&sampled, compare_pids);
	size_t marks = 0, readings = 0;
	vec_for_each(mark, &profile->marks)
		if (is_among(&sampled, mark->pid) ||
		    filter_keeps_without_samples(filter, EVENT_MARK))
			profile->marks.at[marks++] = *mark;
	vec_for_each(reading, &profile->readings)
		if (is_among(&sampled, reading->pid) ||
		    filter_keeps_without_samples(filter, EVENT_COUNTER))
			profile->readings.at[readings++] = *reading;
	profile->marks.count = marks;
	profile->readings.count = readings;
	return true;
}
