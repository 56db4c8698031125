// The sample taken as a thread leaves the CPU is held back, and comes again as the thread returns,
// weighing the time between.
#include "transform/waits/waits.h"

// A thread can wait many times before it leaves the kernel, which is when deferred samples come.
#define MAX_STACKLESS_WAITS 4096

static struct stackless_wait *first_stackless(const struct watched_thread *thread)
{
	return thread->first_stackless < thread->stackless.count
		       ? &thread->stackless.at[thread->first_stackless]
		       : NULL;
}

struct unspool_error *waits_give_up_stacks(struct waits *waits, struct watched_thread *thread,
					   uint64_t time)
{
	for (struct stackless_wait *first;
	     (first = first_stackless(thread)) && first->wait.start < time;
	     thread->first_stackless++)
		TRY(waits_add(waits, thread, NULL, first->wait));
	if (!first_stackless(thread))
		thread->stackless.count = thread->first_stackless = 0;
	return NULL;
}

struct unspool_error *waits_take_switch_sample(struct waits *waits, struct watched_thread *thread,
					       const struct event *event)
{
	waits->stacks++;
	TRY(waits_give_up_stacks(waits, thread, event->time));
	const struct stackless_wait *first = first_stackless(thread);
	if (first && event->time >= first->came_at) {
		thread->first_stackless++;
		return waits_add(waits, thread, &event->sample, first->wait);
	}
	if (thread->has_exited || event->time < thread->came_at)
		return NULL;
	TRY_ALLOC(thread->has_stack = held_sample_set(&thread->leaving, &event->sample));
	return NULL;
}

static void leave(struct watched_thread *thread, const struct event *event)
{
	if (thread->running_since && event->time > thread->running_since)
		thread->unsampled_time += event->time - thread->running_since;
	thread->running_since = 0;
	if (!thread->has_exited)
		thread->open = (struct wait){ event->time,
					      event->context_switch.preempted ? event->time : 0 };
}

static struct unspool_error *come_back(struct waits *waits, struct watched_thread *thread,
				       const struct event *event)
{
	if (thread->has_stack) {
		TRY(waits_add_open(waits, thread, event->time, event->cpu));
	} else if (thread->open.start) {
		struct stackless_wait stackless = { thread->open, thread->came_at };
		stackless.wait.end = event->time;
		stackless.wait.cpu = event->cpu;
		if (thread->stackless.count == MAX_STACKLESS_WAITS)
			TRY(waits_give_up_stacks(waits, thread, UINT64_MAX));
		TRY_ALLOC(vec_push(&thread->stackless, stackless));
	}
	close_wait(thread);
	thread->came_at = thread->running_since = event->time;
	return NULL;
}

struct unspool_error *waits_take_switch(struct waits *waits, struct watched_thread *thread,
					const struct event *event)
{
	waits->switches++;
	if (waits->is_timed)
		return NULL;
	if (!event->context_switch.out)
		return come_back(waits, thread, event);
	leave(thread, event);
	return NULL;
}
