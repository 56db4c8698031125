// Each segment of a recording has just its own part of a wait. It begins as a recording does, with
// a sample that weighs nothing for each thread that is waiting already, and those that are still
// waiting at its end have waited until then.
#include "transform/waits/waits.h"

static struct unspool_error *tell_of_stack(struct waits *waits, const struct watched_thread *thread,
					   struct event event)
{
	struct transform_host *host = waits->transform.host;
	struct arena *arena;
	event.kind = EVENT_SAMPLE;
	event.sample = thread->leaving.sample;
	event.sample.weight = 0;
	TRY(host->make_room(host, &arena));
	TRY_ALLOC(sample_move(&event.sample, arena));
	if (waits->is_timed) {
		void *since = arena_copy(arena, &event.time, sizeof event.time);
		TRY_ALLOC(since);
		event.sample.raw = (struct bytes){ since, sizeof event.time };
	}
	event_type_add(&waits->input->event_types.at[event.sample.event_type], 1, 0);
	return transform_pass(&waits->transform, &event);
}

static struct unspool_error *carry_over(struct waits *waits, struct watched_thread *thread,
					uint64_t time)
{
	struct event event = { EVENT_SWITCH, MACHINE_HOST, thread->pid, thread->tid, -1, time };
	if (thread->has_stack)
		TRY(tell_of_stack(waits, thread, event));
	if (!thread->open.start)
		return NULL;
	thread->counted_until = time;
	event.context_switch.out = true;
	event.context_switch.preempted = thread->open.woken;
	event.context_switch.other_pid = event.context_switch.other_tid = -1;
	return waits->is_timed ? NULL : transform_pass(&waits->transform, &event);
}

struct unspool_error *waits_begin_segment(struct waits *waits, uint64_t tick)
{
	struct transform_host *host = waits->transform.host;
	struct arena *unused;
	TRY(host->make_room(host, &unused));
	if (host->flush_time != tick)
		return NULL;
	vec_for_each(thread, &waits->threads)
		TRY(carry_over(waits, thread, tick));
	return NULL;
}

// The next one may be from after a restart, or after the clock was set back.
struct unspool_error *waits_end_segment(struct waits *waits)
{
	TRY(waits_add_unfinished(waits));
	vec_for_each(thread, &waits->threads) {
		close_wait(thread);
		thread->came_at = thread->counted_until = 0;
	}
	waits->now = 0;
	return NULL;
}

// A folder that was packed into one file no longer says where its segments end.
struct unspool_error *waits_take_carried(struct waits *waits, struct watched_thread *thread,
					 uint64_t time)
{
	TRY(waits_add_open(waits, thread, time, -1));
	close_wait(thread);
	return NULL;
}
