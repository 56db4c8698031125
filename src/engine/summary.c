#include "engine/summary.h"

#define EVENTS_PER_PROGRESS 1024

struct id_set {
	VEC(int32_t) ids;
	struct table table;
};

static void id_set_free(struct id_set *set)
{
	vec_free(&set->ids);
	table_free(&set->table);
}

static bool id_set_add(struct id_set *set, int32_t id)
{
	table_for_each_match(index, &set->table, hash_u64(id))
		if (set->ids.at[index] == id)
			return true;
	return id == -1 || table_push(&set->table, hash_u64(id), &set->ids, id) != NONE;
}

static void count_event(struct summary *summary, const struct event *event)
{
	summary->marks += event->kind == EVENT_MARK;
	summary->trace_bytes += event->kind == EVENT_TRACE_DATA ? event->trace.bytes.size : 0;
	if (event->kind != EVENT_SAMPLE || !event->time)
		return;
	summary->first_time =
		summary->first_time ? MIN(summary->first_time, event->time) : event->time;
	summary->last_time = MAX(summary->last_time, event->time);
}

static struct unspool_error *read_events(struct summary *summary, struct input *input)
{
	CLEANUP(arena_free) struct arena arena = { 0 };
	CLEANUP(id_set_free) struct id_set pids = { 0 }, tids = { 0 };
	struct event event;
	for (uint64_t count = 1;; count++) {
		TRY(input_next(input, &arena, &event));
		if (event.kind == EVENT_END)
			break;
		count_event(summary, &event);
		if (event.kind == EVENT_SAMPLE)
			TRY_ALLOC(id_set_add(&pids, event.pid) && id_set_add(&tids, event.tid));
		else
			TRY_ALLOC(system_apply(summary->system, &event));
		arena_reset(&arena);
		if (count % EVENTS_PER_PROGRESS == 0)
			notify_progress(input->notifier, "reading", input->bytes_done,
					input->bytes_total);
	}
	summary->processes = pids.ids.count;
	summary->threads = tids.ids.count;
	return NULL;
}

struct unspool_error *summary_read(struct summary *summary, struct profile *profile,
				   struct input *input, int32_t kept_pid)
{
	*summary = (struct summary){ .system = system_new(&profile->modules, &input->origin) };
	TRY_ALLOC(summary->system);
	summary->system->kept_pid = kept_pid;
	struct unspool_error *error = read_events(summary, input);
	notify_progress(input->notifier, NULL, 0, 0);
	return error;
}

void summary_free(struct summary *summary)
{
	system_free(summary->system);
	summary->system = NULL;
}
