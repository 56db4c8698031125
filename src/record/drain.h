// The thread that empties the samplers' buffers, and the queue from it to the reader's thread.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "record/held_files.h"
#include "record/sampler.h"

// Records in time order, on their way from one thread to the other. Their bytes follow them.
struct chunk {
	struct lease lease; // This comes first, since ending the lease frees the chunk.
	// If this is not 0, the records are followed by a tick at that time.
	uint64_t tick;
	int64_t unix_offset; // This is as the clocks stood at the tick.
	char *blind_spots;   // This is NULL, or has a line for each. Whoever takes the chunk frees
			     // it.
	size_t count;
	struct queued_record records[];
};

#define MAX_WAITING_CHUNKS 32

struct drain {
	// The reader's thread owns these.
	pthread_t thread;
	bool is_running;

	// These are settled before the draining thread begins its work.
	int32_t tid;
	bool has_begun;
	size_t max_queued_bytes;
	int stop_fd, epoll_fd;
	int queue[2]; // This pipe carries pointers to chunks. Its writer closes it at the end.

	// Both threads use these.
	sem_t has_tid, may_begin;
	atomic_size_t queued_bytes;
	atomic_uint queued_files;
	atomic_bool is_unhurried; // Ticks are further apart, and the reader is woken less often.
	_Atomic uint64_t prompt_until; // Until then, samples do not wait for a tick.

	// The draining thread owns these, until it has ended.
	bool has_failed;	 // Memory ran out.
	struct hash_set held;	 // It has the files that were opened since the last tick.
	struct text blind_spots; // They wait for the next tick.
	// The reader has not been told of these yet. It has to be by the time `due`.
	struct chunk *waiting[MAX_WAITING_CHUNKS];
	size_t waiting_count;
	uint64_t due;
	bool is_urgent;		 // One of them has a file, which may be about to be written over.
	int32_t generators[251]; // These processes, by pid, have generated code.
};

// These are for the reader's thread.

// Starts the thread, which waits for drain_begin(). Free the drain even if this fails.
struct unspool_error *drain_start(struct recorder *recorder) MUST_CHECK;
// Has the thread empty all buffers each time that `fd` wakes its pollers.
struct unspool_error *drain_watch(struct drain *drain, int fd) MUST_CHECK;
// The rate is what the samplers are expected to give, and sets how much may wait in the queue.
void drain_begin(struct drain *drain, uint64_t bytes_per_second);
// Waits for the next chunk, whose lease the caller then holds. Returns NULL at the end.
struct chunk *drain_take(struct drain *drain);
// Ends the thread, also one that has not begun. The chunks still have to be taken.
void drain_cancel(struct drain *drain);
void drain_free(struct drain *drain);

// Any thread may call these, and so may a signal handler.
void drain_hurry(struct drain *drain);
void drain_stop(const struct drain *drain);

// These are for samplers, on the draining thread.

// Opens the file of a map for a queued record. Returns -1 if there is no need, or no file.
int drain_hold_file(struct drain *drain, int32_t pid, const struct map *map);
// Tells the reader of a part of the run that was not seen. The text has no line break.
void drain_add_blind_spot(struct drain *drain, const char *format, ...) PRINTF_LIKE(2, 3);
