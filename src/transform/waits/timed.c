// Our recorder gives a sample of `blocked` or `runnable` as that part of a wait ends. It also tells
// of a wait that goes on for long, with a sample that weighs nothing and has the start in its raw
// bytes. Such a wait counts up to the end of the recording, unless its own sample comes after all.
#include "transform/waits/waits.h"

uint64_t timed_wait_open_since(const struct waits *waits, const struct sample *sample)
{
	struct cursor c =
		cursor_over(sample->raw, waits->input->origin.big_endian != HOST_IS_BIG_ENDIAN);
	return sample->weight ? 0 : take_u64(&c);
}

struct unspool_error *waits_take_timed(struct waits *waits, struct watched_thread *thread,
				       const struct event *event, uint64_t since)
{
	bool is_runnable = event->sample.event_type == waits->event_types[WAIT_RUNNABLE];
	uint64_t start = since ? since : event->time - MIN(event->sample.weight, event->time);
	struct wait wait = { start, is_runnable ? start : 0, event->time, event->cpu,
			     thread->open.waker };
	if (since) {
		if (since < thread->came_at || thread->has_exited) // It had ended in the meantime.
			return NULL;
		thread->open = wait;
		waits->began = MIN(waits->began, since);
		TRY_ALLOC(thread->has_stack = held_sample_set(&thread->leaving, &event->sample));
		return NULL;
	}
	if (is_runnable && !wait.waker && start == thread->came_at)
		wait.waker = thread->last_waker;
	// What is left of the time since the last sample of cycles, or the like, was on the CPU.
	if (thread->running_since)
		thread->running_since += event->sample.weight;
	else
		thread->running_since = event->time;
	// Flushes have counted only the part of the wait that was told of.
	uint64_t counted_until = thread->counted_until;
	if (event->time <= thread->open.start)
		thread->counted_until = 0;
	if (event->time)
		TRY(waits_add(waits, thread, &event->sample, wait));
	thread->last_waker = is_runnable ? NULL : wait.waker;
	thread->came_at = MAX(thread->came_at, event->time);
	thread->counted_until = event->time < counted_until ? counted_until : 0;
	close_wait(thread);
	return NULL;
}

// perf times only the waits that begin by sleeping, and not when they were woken.
struct unspool_error *waits_take_perfs(struct waits *waits, struct watched_thread *thread,
				       const struct event *event)
{
	uint64_t weight = event->sample.weight;
	struct wait wait = { event->time ? event->time - MIN(weight, event->time) : weight,
			     .end = event->time, .cpu = event->cpu };
	return waits_add(waits, thread, &event->sample, wait);
}
