#include "sink/export/tracks.h"

#include "base/sorted.h"

#define DEFAULT_INTERVAL UINT64_C(1000000)
#define MOST_GAPS_LOOKED_AT 65536

uint32_t lanes_find(const struct lanes *lanes, int32_t pid, int32_t tid)
{
	table_for_each_match(index, &lanes->table, hash_pair(pid, tid))
		if (lanes->at[index].pid == pid && lanes->at[index].tid == tid)
			return index;
	return NONE;
}

static uint32_t add_lane(struct lanes *lanes, int32_t pid, int32_t tid)
{
	uint32_t index = lanes_find(lanes, pid, tid);
	return index != NONE ? index
			     : table_push(&lanes->table, hash_pair(pid, tid), lanes,
					  (struct lane){ .pid = pid, .tid = tid });
}

static void cover_time(struct lanes *lanes, uint64_t from, uint64_t to)
{
	lanes->first_time = MIN(lanes->first_time, from);
	lanes->last_time = MAX(lanes->last_time, to);
}

// Makes the lanes, each with room for its samples, and says which lane each task is in.
static bool lay_out_samples(struct lanes *lanes, const struct profile *profile, uint32_t counter,
			    uint32_t *lane_of_task)
{
	size_t total = 0;
	vec_for_each(row, &profile->rows) {
		const struct task *task = &profile->tasks.at[row->key.task];
		if (row->key.counter != counter)
			continue;
		uint32_t index = lane_of_task[row->key.task] =
			add_lane(lanes, task->pid, task->tid);
		if (index == NONE)
			return false;
		lanes->at[index].name = profile_string(profile, task->thread_name);
		lanes->at[index].process_name = profile_string(profile, task->process_name);
	}
	vec_for_each(sample, &profile->timeline) {
		const struct row_key *key = &profile->rows.at[sample->row].key;
		if (key->counter == counter)
			lanes->at[lane_of_task[key->task]].sample_count++, total++;
	}
	struct timed_sample *room = lanes->samples = NEW_ARRAY(struct timed_sample, total);
	for (size_t i = 0; room && i < lanes->count; i++) {
		lanes->at[i].samples = room;
		room += lanes->at[i].sample_count;
		lanes->at[i].sample_count = 0;
	}
	return room;
}

// Makes the average sample last DEFAULT_INTERVAL.
static double time_per_weight(const struct profile *profile, uint32_t counter)
{
	double count = 0, weight = 0;
	vec_for_each(sample, &profile->timeline) {
		if (profile->rows.at[sample->row].key.counter == counter) {
			count++;
			weight += (double)sample->weight;
		}
	}
	return weight ? count * (double)DEFAULT_INTERVAL / weight : 0;
}

static bool add_samples(struct lanes *lanes, const struct profile *profile, uint32_t counter)
{
	AUTO_FREE uint32_t *lane_of_task = NEW_ARRAY(uint32_t, profile->tasks.count);
	if (!lane_of_task || !lay_out_samples(lanes, profile, counter, lane_of_task))
		return false;
	uint64_t made_up_time = 0;
	if (!profile->last_time)
		lanes->time_per_weight = time_per_weight(profile, counter);
	vec_for_each(sample, &profile->timeline) {
		const struct row_key *key = &profile->rows.at[sample->row].key;
		if (key->counter != counter)
			continue;
		struct lane *lane = &lanes->at[lane_of_task[key->task]];
		struct timed_sample *added = &lane->samples[lane->sample_count++];
		*added = *sample;
		if (!profile->last_time)
			added->time = made_up_time += lanes_made_up_length(lanes, sample->weight);
		else if (!sample->time)
			added->time = profile->first_time;
		cover_time(lanes, added->time, added->time);
	}
	if (made_up_time)
		notify_warning(&profile->notifier,
			       "the samples have no times, so they are shown 1 ms apart on "
			       "average, each as long as its weight says");
	vec_for_each(lane, lanes)
		if (!sort_by_key(lane->samples, lane->sample_count, sizeof *lane->samples))
			return false;
	return true;
}

// A mark of a whole process goes with its main thread.
static uint32_t lane_of_mark(struct lanes *lanes, const struct timed_mark *mark)
{
	return add_lane(lanes, mark->pid, mark->tid < 0 ? mark->pid : mark->tid);
}

static bool add_marks(struct lanes *lanes, const struct profile *profile)
{
	struct timed_index {
		uint64_t time;
		uint32_t mark, lane;
	};
	size_t count = profile->marks.count;
	AUTO_FREE struct timed_index *order = NEW_ARRAY(struct timed_index, count);
	uint32_t *room = lanes->marks = NEW_ARRAY(uint32_t, count);
	if (!order || !room)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		const struct timed_mark *mark = &profile->marks.at[i];
		order[i] = (struct timed_index){ mark->time, i, lane_of_mark(lanes, mark) };
		if (order[i].lane == NONE)
			return false;
		lanes->at[order[i].lane].mark_count++;
		cover_time(lanes, mark->time, saturating_add(mark->time, mark->mark.duration));
	}
	if (!sort_by_key(order, count, sizeof *order))
		return false;
	vec_for_each(lane, lanes) {
		lane->marks = room;
		room += lane->mark_count;
		lane->mark_count = 0;
	}
	for (size_t i = 0; i < count; i++) {
		struct lane *lane = &lanes->at[order[i].lane];
		lane->marks[lane->mark_count++] = order[i].mark;
	}
	return true;
}

static uint32_t series_of(struct lanes *lanes, struct table *table, const struct gauge *gauge)
{
	uint64_t hash = hash_u64((uintptr_t)gauge);
	table_for_each_match(index, table, hash)
		if (lanes->series.at[index].gauge == gauge)
			return index;
	uint32_t index = table_push(table, hash, &lanes->series, (struct series){ .gauge = gauge });
	if (index == NONE)
		return NONE;
	bool has_category = gauge->category && *gauge->category;
	lanes->series.at[index].title = memory_format("%s%s%s", has_category ? gauge->category : "",
						      has_category ? ": " : "", gauge->name);
	return lanes->series.at[index].title ? index : NONE;
}

static bool add_readings(struct lanes *lanes, const struct profile *profile)
{
	CLEANUP(table_free) struct table table = { 0 };
	vec_for_each(reading, &profile->readings) {
		uint32_t index =
			series_of(lanes, &table, &reading->input->gauges.at[reading->gauge]);
		if (index == NONE || !vec_push(&lanes->series.at[index].readings, reading))
			return false;
		cover_time(lanes, reading->time, reading->time);
	}
	return true;
}

// The median gap, since most samples directly follow another.
static bool find_interval(struct lanes *lanes)
{
	AUTO_VEC VEC(uint64_t) gaps = { 0 };
	vec_for_each(lane, lanes) {
		for (size_t i = 1; i < lane->sample_count && gaps.count < MOST_GAPS_LOOKED_AT;
		     i++) {
			uint64_t gap = lane->samples[i].time - lane->samples[i - 1].time;
			if (gap && !vec_push(&gaps, gap))
				return false;
		}
	}
	if (!vec_sort_by_key(&gaps))
		return false;
	lanes->interval = gaps.count ? gaps.at[(gaps.count - 1) / 2] : DEFAULT_INTERVAL;
	return true;
}

struct unspool_error *lanes_build(struct lanes *lanes, const struct profile *profile,
				  uint32_t counter)
{
	lanes->first_time = UINT64_MAX;
	TRY_ALLOC(add_samples(lanes, profile, counter) && add_marks(lanes, profile) &&
		  add_readings(lanes, profile) && find_interval(lanes));
	lanes->first_time = MIN(lanes->first_time, lanes->last_time);
	return NULL;
}

void lanes_free(struct lanes *lanes)
{
	vec_for_each(series, &lanes->series) {
		vec_free(&series->readings);
		free(series->title);
	}
	vec_free(&lanes->series);
	vec_free(lanes);
	table_free(&lanes->table);
	free(lanes->samples);
	free(lanes->marks);
}
