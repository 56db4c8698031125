// Each segment of a recording has just its own part of a wait. It begins as a recording does, with
// a sample that weighs nothing for each thread that is waiting already, and those that are still
// waiting at its end have waited until then.
//
// A reader of several segments joins the parts again, since the last has the best stack, and the
// waker.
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

void waits_join_earlier(struct watched_thread *thread, struct wait *wait)
{
	struct wait *earlier = &thread->earlier;
	if (earlier->end != wait->start || !earlier->woken == (wait->woken == wait->start))
		return;
	wait->start = earlier->start;
	wait->woken = earlier->woken ?: wait->woken;
	wait->waker = wait->waker ?: earlier->waker;
	*earlier = (struct wait){ 0 };
}

struct unspool_error *waits_add_earlier(struct waits *waits, struct watched_thread *thread)
{
	struct wait earlier = thread->earlier;
	const struct sample *stack =
		thread->has_earlier_stack ? &thread->earlier_stack.sample : NULL;
	thread->earlier = (struct wait){ 0 };
	return earlier.end ? waits_add(waits, thread, stack, earlier) : NULL;
}

struct unspool_error *waits_suspend(struct waits *waits, struct watched_thread *thread,
				    uint64_t time)
{
	struct wait open = thread->open;
	if (open.start)
		waits_join_earlier(thread, &open);
	TRY(waits_add_earlier(waits, thread));
	if (open.start) {
		struct held_sample spare = thread->earlier_stack;
		thread->earlier = (struct wait){ open.start, open.woken, time, -1, open.waker };
		thread->earlier_stack = thread->leaving;
		thread->has_earlier_stack = thread->has_stack;
		thread->leaving = spare;
	}
	close_wait(thread);
	return NULL;
}

// The next one may be from after a restart, or after the clock was set back.
struct unspool_error *waits_end_segment(struct waits *waits)
{
	vec_for_each(thread, &waits->threads) {
		TRY(waits_give_up_stacks(waits, thread, UINT64_MAX));
		TRY(waits_suspend(waits, thread, waits->now));
		thread->came_at = 0;
	}
	waits->now = 0;
	return NULL;
}
