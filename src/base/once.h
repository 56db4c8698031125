// Builds something on first use. Threads that come meanwhile wait; later ones take no lock.
//
//	if (once_begin(&unit->lines_once)) {
//		parse_lines(unit);
//		once_end(&unit->lines_once);
//	}
//
// A zeroed one is ready for use.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/util.h"
#include "base/waiting.h"

struct once {
	atomic_bool done;
	pthread_mutex_t lock;
};

static inline bool once_is_done(const struct once *once)
{
	return atomic_load_explicit(&once->done, memory_order_acquire);
}

// True for the one caller who has to do the work, and then call once_end().
static inline bool once_begin(struct once *once)
{
	if (likely(once_is_done(once)))
		return false;
	waiting_lock(&once->lock);
	if (!once_is_done(once))
		return true;
	pthread_mutex_unlock(&once->lock);
	return false;
}

static inline void once_end(struct once *once)
{
	atomic_store_explicit(&once->done, true, memory_order_release);
	pthread_mutex_unlock(&once->lock);
}
