// The writer's side of the ring. A full ring makes the program wait, since a lost free would be a
// false leak. If the recorder is dead, or nothing moves for long, the recording ends instead.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "preload.h"

#define NS_PER_SECOND UINT64_C(1000000000)
// Waits are counted and not timed, so that a job that is stopped as a whole can be continued.
#define PATIENCE_SECONDS 10
#define PAUSES_PER_SECOND 1000
#define CACHE_LINE 64
#define WRITE_AHEAD 512

struct heap_ring *ring;
static uint64_t locked_at;

// The path has the recorder's pid, which may be another process's by now. The token tells.
void ring_open(void)
{
	const char *path = getenv(HEAP_VARIABLE);
	uint64_t token = path ? take_hex(&path) : 0;
	struct stat status;
	if (!token || stat(path, &status) != 0 || status.st_size != sizeof *ring)
		return;
	int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return;
	struct heap_ring *mapped =
		mmap(NULL, sizeof *ring, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	syscall(SYS_close, fd);
	if (mapped == MAP_FAILED)
		return;
	if (mapped->version == HEAP_RING_VERSION && mapped->token == token &&
	    madvise(&process, sizeof process, MADV_WIPEONFORK) == 0)
		ring = mapped;
	else
		munmap(mapped, sizeof *ring);
}

bool ring_is_open(void)
{
	return ring && atomic_load_explicit(&ring->state, memory_order_relaxed) == HEAP_RING_OPEN;
}

void ring_give_up(enum heap_ring_state reason)
{
	atomic_compare_exchange_strong(&ring->state, &(uint32_t){ HEAP_RING_OPEN }, reason);
}

bool ring_lock(void)
{
	if (!ring_is_open())
		return false;
	int result = pthread_mutex_trylock(&ring->lock);
	for (int tries = 0;
	     (result == EBUSY || result == ETIMEDOUT) && tries < PATIENCE_SECONDS && ring_is_open();
	     tries++) {
		struct timespec until;
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_sec++;
		result = pthread_mutex_timedlock(&ring->lock, &until);
	}
	if (result == EOWNERDEAD)
		result = pthread_mutex_consistent(&ring->lock);
	if (result) {
		ring_give_up(HEAP_RING_STALLED);
		return false;
	}
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	locked_at = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
	return true;
}

void ring_unlock(void)
{
	pthread_mutex_unlock(&ring->lock);
}

uint64_t ring_time(void)
{
	return locked_at;
}

static bool is_recorder_dead(void)
{
	int result = pthread_mutex_trylock(&ring->recorder_lives);
	if (result == 0 || result == EOWNERDEAD)
		pthread_mutex_unlock(&ring->recorder_lives);
	return result != 0 && result != EBUSY;
}

static bool wait_for_room(uint64_t end)
{
	for (int pauses = 0; end - atomic_load(&ring->tail) > HEAP_RING_SIZE; pauses++) {
		if (pauses == PATIENCE_SECONDS * PAUSES_PER_SECOND || is_recorder_dead())
			ring_give_up(HEAP_RING_STALLED);
		if (!ring_is_open())
			return false;
		syscall(SYS_nanosleep, &(struct timespec){ 0, NS_PER_SECOND / PAUSES_PER_SECOND },
			NULL);
	}
	return ring_is_open();
}

struct heap_record *ring_reserve(enum heap_record_kind kind, size_t payload_size)
{
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	size_t size = sizeof(struct heap_record) + payload_size;
	size_t to_end = HEAP_RING_SIZE - head % HEAP_RING_SIZE;
	if (!wait_for_room(head + size + (size > to_end ? to_end : 0)))
		return NULL;
	struct heap_record *record = (struct heap_record *)&ring->bytes[head % HEAP_RING_SIZE];
	if (size > to_end) {
		record->kind = HEAP_RECORD_PADDING;
		record->size = to_end;
		atomic_store_explicit(&ring->head, head + to_end, memory_order_release);
		record = (struct heap_record *)ring->bytes;
	}
	// The recorder's CPU has these lines, and unlocking would wait for each to come.
	for (size_t ahead = WRITE_AHEAD; ahead <= WRITE_AHEAD + CACHE_LINE; ahead += CACHE_LINE)
		__builtin_prefetch(&ring->bytes[(head + ahead) % HEAP_RING_SIZE], 1);
	*record = (struct heap_record){ kind, 0, self.pid, self.tid, locked_at };
	return record;
}

void ring_commit(struct heap_record *record, size_t payload_size)
{
	record->size = sizeof *record + payload_size;
	uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
	atomic_store_explicit(&ring->head, head + ((record->size + 7) & ~7), memory_order_release);
}

void ring_write_text(enum heap_record_kind kind, const char *text)
{
	size_t size = strlen(text) + 1;
	struct heap_record *record = ring_reserve(kind, size);
	if (!record)
		return;
	memcpy(record->payload, text, size);
	ring_commit(record, size);
}
