// The kernel's records as events. They are those of a perf.data file, so its reader parses them.
#include "record/perf/sampler.h"

// A thread's number may have passed to a new thread, which other events watch, after this long.
#define WATCHER_LIFETIME NS_PER_SECOND

static uint64_t hash_of(const struct watcher *watcher)
{
	return hash_mix(hash_pair(watcher->tid, watcher->cpu), watcher->event_type);
}

static void drop_old_watchers(struct perf_sampler *perf, uint64_t time)
{
	size_t count = perf->watchers.count;
	perf->watchers.count = 0;
	table_free(&perf->watcher_table);
	for (size_t i = 0; i < count; i++) {
		struct watcher watcher = perf->watchers.at[i];
		if (time < watcher.time + WATCHER_LIFETIME)
			(void)table_push(&perf->watcher_table, hash_of(&watcher), &perf->watchers,
					 watcher);
	}
	perf->recent_watchers = perf->watchers.count;
}

// Two events that watch the same thread both report all that it does. The first to speak counts.
static bool is_repeat(struct perf_sampler *perf, uint64_t id, const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE;
	struct watcher now = { id, event->time, event->tid, event->cpu,
			       is_sample ? event->sample.event_type : NONE };
	uint64_t hash = hash_of(&now);
	table_for_each_match(index, &perf->watcher_table, hash) {
		struct watcher *known = &perf->watchers.at[index];
		if (known->tid != now.tid || known->cpu != now.cpu ||
		    known->event_type != now.event_type)
			continue;
		if (known->id != now.id && now.time < known->time + WATCHER_LIFETIME)
			return true;
		*known = now;
		return false;
	}
	if (perf->watchers.count > 2 * perf->recent_watchers)
		drop_old_watchers(perf, now.time);
	(void)table_push(&perf->watcher_table, hash, &perf->watchers, now);
	return false;
}

// The kernel ends a process's events as it starts a program with other privileges, and reports that
// as an exit. No real exit comes before the program's first map, unless the process is killed.
// Returns whether `event` is such an exit.
static bool is_privileged_exec(struct perf_sampler *perf, const struct event *event)
{
	if (event->kind == EVENT_LOSS) // The map may be among what was lost.
		perf->execs.count = 0;
	if (event->kind == EVENT_EXEC) {
		struct unfinished_exec exec = { event->pid };
		snprintf(exec.name, sizeof exec.name, "%s", event->name.name);
		(void)vec_push(&perf->execs, exec);
	}
	if (event->kind != EVENT_MAP && event->kind != EVENT_EXIT)
		return false;
	vec_for_each(exec, &perf->execs) {
		if (exec->pid != event->tid)
			continue;
		if (event->kind == EVENT_EXIT && perf->request->pids.count)
			recorder_add_blind_spot(
				perf->sampler.recorder,
				"'%s' and its children were not sampled: the kernel stops "
				"following a process that runs a setuid, setgid or otherwise "
				"privileged program; record with -a, or as that program's user",
				exec->name);
		*exec = perf->execs.at[--perf->execs.count];
		return event->kind == EVENT_EXIT;
	}
	return false;
}

static void learn_late_ids(struct perf_sampler *perf)
{
	struct late_ids *ids = &perf->late_ids;
	pthread_mutex_lock(&ids->lock);
	vec_for_each(late, ids)
		if (!perf_add_id(perf->reader, late->id, late->attr))
			memory_note_failure();
	ids->count = 0;
	ids->has_any = false;
	pthread_mutex_unlock(&ids->lock);
}

bool decode_record(struct perf_sampler *perf, const struct queued_record *queued,
		   struct arena *arena, struct event *event)
{
	if (unlikely(perf->late_ids.has_any))
		learn_late_ids(perf);
	struct cursor c = cursor_over((struct bytes){ queued->at, queued->size }, false), unused;
	struct perf_record record = { .file = perf->reader->input->name };
	record.type = take_u32(&c);
	record.misc = take_u16(&c);
	record.body = take_cursor(&c, (uint64_t)take_u16(&c) - RECORD_HEADER_SIZE);
	bool is_sample = record.type == PERF_RECORD_SAMPLE;
	if (is_sample ? !perf_parse_sample(perf->reader, &record, arena, event, &unused)
		      : !perf_kernel_record_event(perf->reader, &record, arena, event))
		return false;
	if (unlikely(perf->may_watch_twice) && (is_sample || event->kind == EVENT_SWITCH) &&
	    is_repeat(perf, perf_word_at(&record.body, is_sample, is_sample ? 0 : 8), event))
		return false;
	perf->exits += event->kind == EVENT_EXIT;
	if (event->kind == EVENT_LOSS) {
		perf->lost += event->lost;
		event->pid = event->tid = -1; // They are of whatever ran when there was room again.
	}
	// The events of whole CPUs go on seeing a process that has gained privileges.
	return is_sample || !is_privileged_exec(perf, event) || perf->request->pids.count;
}

bool perf_adopt_sample(struct perf_sampler *perf, uint64_t id, struct event *event)
{
	if (unlikely(perf->late_ids.has_any))
		learn_late_ids(perf);
	const struct perf_id *known = perf_find_id(perf->reader, id);
	if (!known)
		return false;
	const struct perf_attr *attr = &perf->reader->attrs.at[known->attr];
	event->sample.event_type = known->attr;
	event->sample.register_mask = attr->user_register_mask;
	if (!(attr->sample_type & PERF_SAMPLE_PERIOD))
		event->sample.weight = attr->sample_period;
	if (!attr->nominal_interval)
		perf_note_pace(perf->reader, event);
	return likely(!perf->may_watch_twice) || !is_repeat(perf, id, event);
}
