#include "sink/export/tracks.h"

#include "base/sorted.h"

#define DEFAULT_INTERVAL UINT64_C(1000000)
#define MAX_GAPS_LOOKED_AT 65536

uint32_t tracks_find(const struct tracks *tracks, int32_t pid, int32_t tid)
{
	table_for_each_match(index, &tracks->table, hash_pair(pid, tid))
		if (tracks->at[index].pid == pid && tracks->at[index].tid == tid)
			return index;
	return NONE;
}

static uint32_t add_track(struct tracks *tracks, int32_t pid, int32_t tid)
{
	uint32_t index = tracks_find(tracks, pid, tid);
	return index != NONE ? index
			     : table_push(&tracks->table, hash_pair(pid, tid), tracks,
					  (struct track){ .pid = pid, .tid = tid });
}

static void cover_time(struct tracks *tracks, uint64_t from, uint64_t to)
{
	tracks->first_time = MIN(tracks->first_time, from);
	tracks->last_time = MAX(tracks->last_time, to);
}

// Makes the tracks, each with room for its samples, and says which track each task is in.
static bool lay_out_samples(struct tracks *tracks, const struct profile *profile,
			    uint32_t event_type, uint32_t *track_of_task)
{
	size_t total = 0;
	vec_for_each(aggregate, &profile->aggregates) {
		const struct task *task = &profile->tasks.at[aggregate->key.task];
		if (aggregate->key.event_type != event_type)
			continue;
		uint32_t index = track_of_task[aggregate->key.task] =
			add_track(tracks, task->pid, task->tid);
		if (index == NONE)
			return false;
		tracks->at[index].name = profile_string(profile, task->thread_name);
		tracks->at[index].process_name = profile_string(profile, task->process_name);
	}
	vec_for_each(sample, &profile->timeline) {
		const struct aggregate_key *key = &profile->aggregates.at[sample->aggregate].key;
		if (key->event_type == event_type)
			tracks->at[track_of_task[key->task]].sample_count++, total++;
	}
	struct timed_sample *room = tracks->samples = NEW_ARRAY(struct timed_sample, total);
	for (size_t i = 0; room && i < tracks->count; i++) {
		tracks->at[i].samples = room;
		room += tracks->at[i].sample_count;
		tracks->at[i].sample_count = 0;
	}
	return room;
}

// Makes the average sample last DEFAULT_INTERVAL.
static double time_per_weight(const struct profile *profile, uint32_t event_type)
{
	double count = 0, weight = 0;
	vec_for_each(sample, &profile->timeline) {
		if (profile->aggregates.at[sample->aggregate].key.event_type == event_type) {
			count++;
			weight += (double)sample->weight;
		}
	}
	return weight ? count * (double)DEFAULT_INTERVAL / weight : 0;
}

static bool add_samples(struct tracks *tracks, const struct profile *profile, uint32_t event_type)
{
	AUTO_FREE uint32_t *track_of_task = NEW_ARRAY(uint32_t, profile->tasks.count);
	if (!track_of_task || !lay_out_samples(tracks, profile, event_type, track_of_task))
		return false;
	uint64_t made_up_time = 0;
	if (!profile->last_time)
		tracks->time_per_weight = time_per_weight(profile, event_type);
	vec_for_each(sample, &profile->timeline) {
		const struct aggregate_key *key = &profile->aggregates.at[sample->aggregate].key;
		if (key->event_type != event_type)
			continue;
		struct track *track = &tracks->at[track_of_task[key->task]];
		struct timed_sample *added = &track->samples[track->sample_count++];
		*added = *sample;
		if (!profile->last_time)
			added->time = made_up_time += tracks_made_up_length(tracks, sample->weight);
		else if (!sample->time)
			added->time = profile->first_time;
		cover_time(tracks, added->time, added->time);
	}
	vec_for_each(track, tracks)
		if (!sort_by_key(track->samples, track->sample_count, sizeof *track->samples))
			return false;
	return true;
}

// A mark of a whole process goes with its main thread.
static uint32_t track_of_mark(struct tracks *tracks, const struct timed_mark *mark)
{
	return add_track(tracks, mark->pid, mark->tid < 0 ? mark->pid : mark->tid);
}

static bool add_marks(struct tracks *tracks, const struct profile *profile)
{
	struct timed_index {
		uint64_t time;
		uint32_t mark, track;
	};
	size_t count = profile->marks.count;
	AUTO_FREE struct timed_index *order = NEW_ARRAY(struct timed_index, count);
	uint32_t *room = tracks->marks = NEW_ARRAY(uint32_t, count);
	if (!order || !room)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		const struct timed_mark *mark = &profile->marks.at[i];
		order[i] = (struct timed_index){ mark->time, i, track_of_mark(tracks, mark) };
		if (order[i].track == NONE)
			return false;
		tracks->at[order[i].track].mark_count++;
		cover_time(tracks, mark->time, saturating_add(mark->time, mark->mark.duration));
	}
	if (!sort_by_key(order, count, sizeof *order))
		return false;
	vec_for_each(track, tracks) {
		track->marks = room;
		room += track->mark_count;
		track->mark_count = 0;
	}
	for (size_t i = 0; i < count; i++) {
		struct track *track = &tracks->at[order[i].track];
		track->marks[track->mark_count++] = order[i].mark;
	}
	return true;
}

static uint32_t series_of(struct tracks *tracks, struct table *table, const struct counter *counter)
{
	uint64_t hash = hash_u64((uintptr_t)counter);
	table_for_each_match(index, table, hash)
		if (tracks->series.at[index].counter == counter)
			return index;
	uint32_t index =
		table_push(table, hash, &tracks->series, (struct series){ .counter = counter });
	if (index == NONE)
		return NONE;
	bool has_category = counter->category && *counter->category;
	tracks->series.at[index].title =
		memory_format("%s%s%s", has_category ? counter->category : "",
			      has_category ? ": " : "", counter->name);
	return tracks->series.at[index].title ? index : NONE;
}

static bool add_readings(struct tracks *tracks, const struct profile *profile)
{
	CLEANUP(table_free) struct table table = { 0 };
	vec_for_each(reading, &profile->readings) {
		uint32_t index = series_of(tracks, &table, &profile->counters.at[reading->counter]);
		if (index == NONE || !vec_push(&tracks->series.at[index].readings, reading))
			return false;
		cover_time(tracks, reading->time, reading->time);
	}
	return true;
}

// The median gap, since most samples directly follow another.
static bool find_interval(struct tracks *tracks)
{
	AUTO_VEC VEC(uint64_t) gaps = { 0 };
	vec_for_each(track, tracks) {
		for (size_t i = 1; i < track->sample_count && gaps.count < MAX_GAPS_LOOKED_AT;
		     i++) {
			uint64_t gap = track->samples[i].time - track->samples[i - 1].time;
			if (gap && !vec_push(&gaps, gap))
				return false;
		}
	}
	if (!vec_sort_by_key(&gaps))
		return false;
	tracks->interval = gaps.count ? gaps.at[(gaps.count - 1) / 2] : DEFAULT_INTERVAL;
	return true;
}

struct unspool_error *tracks_build(struct tracks *tracks, const struct profile *profile,
				   uint32_t event_type, const struct notifier *notifier)
{
	tracks->first_time = UINT64_MAX;
	TRY_ALLOC(add_samples(tracks, profile, event_type) && add_marks(tracks, profile) &&
		  add_readings(tracks, profile) && find_interval(tracks));
	tracks->first_time = MIN(tracks->first_time, tracks->last_time);
	if (!profile->last_time && event_type != NONE && profile->timeline.count)
		notify_warning(notifier,
			       "the samples have no times, so they are shown 1 ms apart on "
			       "average, each as long as its weight says");
	return NULL;
}

void tracks_free(struct tracks *tracks)
{
	vec_for_each(series, &tracks->series) {
		vec_free(&series->readings);
		free(series->title);
	}
	vec_free(&tracks->series);
	vec_free(tracks);
	table_free(&tracks->table);
	free(tracks->samples);
	free(tracks->marks);
}
