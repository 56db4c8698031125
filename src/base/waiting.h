// Waiting for other threads, while keeping the user informed. Only the thread that made a public
// call may report progress, yet any thread may be the one that does a slow download. So that thread
// sets a ticker, which is called now and then for as long as it has to wait.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct ticker {
	void (*tick)(void *context); // NULL for none
	void *context;
	const atomic_bool *is_cancelled; // Any thread may set it to end the call. It may be NULL.
};

// For the calling thread. Returns the one before, for the caller to put back.
struct ticker waiting_set_ticker(struct ticker ticker);
// Calls this thread's ticker, if it has one.
void waiting_tick(void);

// Whether the public call that this thread is in has been cancelled. Long work may then end in any
// way, since that call replaces its error.
bool waiting_is_cancelled(void);
// Waits until reading `fd` would not block. False if the call was cancelled first.
bool waiting_for_input(int fd);

void waiting_lock(pthread_mutex_t *lock);
// Like pthread_cond_wait(), and as free to return early.
void waiting_for(pthread_cond_t *condition, pthread_mutex_t *lock);
