// Worker threads. One thread owns the pool: it alone submits and waits, and while it waits it works
// too. With one thread there are no workers, and the same calls still get everything done.
#pragma once

#include "base/util.h"

struct pool;

// Embed one in the work's own struct. It has to stay in place until it is waited for.
struct job {
	// `thread` is below pool_threads(), and no two running jobs have the same.
	void (*run)(struct job *job, unsigned thread);
	struct job *next;
	bool done;
};

// `threads` counts the owner; 0 means one for each CPU that we may run on. NULL if memory ran out.
struct pool *pool_new(unsigned threads);
unsigned pool_threads(const struct pool *pool);

void pool_submit(struct pool *pool, struct job *job);
bool pool_is_done(struct pool *pool, const struct job *job);
void pool_wait(struct pool *pool, struct job *job);

// Calls `run` for every index below `count`, in any order, and returns when all have run.
void pool_for_each(struct pool *pool, size_t count,
		   void (*run)(void *context, size_t index, unsigned thread), void *context);

// Has a worker start on something that will be needed later, ahead of all submitted jobs. It is
// only a hint, and may never run.
void pool_hint(struct pool *pool, void (*run)(void *context), void *context);

// Drops the hints that have not started, and waits for the rest.
void pool_end_hints(struct pool *pool);

// It ends the hints likewise. Accepts NULL.
void pool_free(struct pool *pool);
