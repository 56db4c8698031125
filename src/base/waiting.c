#include "base/waiting.h"

#include <errno.h>
#include <poll.h>
#include <time.h>

#include "base/util.h"

#define TICK_NANOSECONDS (NS_PER_SECOND / 10)

static _Thread_local struct ticker current;

struct ticker waiting_set_ticker(struct ticker ticker)
{
	struct ticker before = current;
	current = ticker;
	return before;
}

void waiting_tick(void)
{
	if (current.tick)
		current.tick(current.context);
}

bool waiting_is_cancelled(void)
{
	return current.is_cancelled &&
	       atomic_load_explicit(current.is_cancelled, memory_order_relaxed);
}

bool waiting_for_input(int fd)
{
	struct pollfd wanted = { fd, POLLIN };
	const struct timespec tick = { 0, TICK_NANOSECONDS };
	while (!waiting_is_cancelled()) {
		int ready = ppoll(&wanted, 1, current.is_cancelled ? &tick : NULL, NULL);
		if (ready > 0 || (ready < 0 && errno != EINTR))
			return true;
	}
	return false;
}

static struct timespec next_tick(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	uint64_t later = now.tv_nsec + TICK_NANOSECONDS;
	return (struct timespec){ now.tv_sec + (time_t)(later / NS_PER_SECOND),
				  (long)(later % NS_PER_SECOND) };
}

void waiting_lock(pthread_mutex_t *lock)
{
	while (current.tick) {
		struct timespec deadline = next_tick();
		if (pthread_mutex_timedlock(lock, &deadline) == 0)
			return;
		waiting_tick();
	}
	pthread_mutex_lock(lock);
}

void waiting_for(pthread_cond_t *condition, pthread_mutex_t *lock)
{
	if (!current.tick) {
		pthread_cond_wait(condition, lock);
		return;
	}
	struct timespec deadline = next_tick();
	if (pthread_cond_timedwait(condition, lock, &deadline) != ETIMEDOUT)
		return;
	pthread_mutex_unlock(lock);
	waiting_tick();
	pthread_mutex_lock(lock);
}
