// The thread that empties the rings. It does as little as it can, and never waits for the reader
// while there is memory to spare, so unwinding and naming may take their time.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "os/proc.h"
#include "record/recorder.h"

#define NS_PER_MILLISECOND UINT64_C(1000000)
#define TICK_INTERVAL (200 * NS_PER_MILLISECOND)
// Past this much that the reader has not taken, the rings are left to overflow, which is counted.
#define MAX_QUEUED_BYTES (512 * MIB)
// Past this many descriptors that the reader has not taken, binaries are looked for by their paths.
#define MAX_QUEUED_FILES 512
#define BACKLOG_PAUSE_MILLISECONDS 5
#define OWN_RECORD_SIZE 16

// The body of an MMAP2 record, as the kernel that we run under writes it.
struct map_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, size, offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t id_size, padding[3], id[20];
		};
	};
	uint32_t protection, flags;
	char path[];
};

// For sched_setattr(2), which older C libraries do not declare.
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

// With every CPU busy we still have to run soon after we wake. Anyone may ask for a short time
// slice, which since Linux 6.12 does that; a better nice value takes privileges.
static void ask_to_run_promptly(void)
{
	struct scheduling wanted = { sizeof wanted, .nice = -20,
				     .runtime = NS_PER_MILLISECOND / 2 };
	if (syscall(SYS_sched_setattr, 0, &wanted, 0) == 0)
		return;
	wanted.nice = getpriority(PRIO_PROCESS, 0);
	syscall(SYS_sched_setattr, 0, &wanted, 0);
}

static uint8_t *add_own_record(uint8_t *at, uint32_t type, uint64_t word)
{
	memcpy(at, &(struct perf_event_header){ type, 0, OWN_RECORD_SIZE }, RECORD_HEADER_SIZE);
	memcpy(at + RECORD_HEADER_SIZE, &word, sizeof word);
	return at + OWN_RECORD_SIZE;
}

static int hold_file_of(struct drain *drain, const struct map_record *record)
{
	struct file_identity identity = { 0 };
	if (record->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		identity.build_id =
			build_id_from_bytes((struct bytes){ record->id, record->id_size });
	} else {
		identity.inode = record->inode;
		identity.generation = record->generation;
	}
	struct map map = { .start = record->start,
			   .size = record->size,
			   .path = record->path,
			   .identity = &identity };
	if (drain->queued_files >= MAX_QUEUED_FILES)
		return -1;
	int fd = hold_file(&drain->held, record->pid, &map);
	drain->queued_files += fd >= 0;
	return fd;
}

// Returns the end of what it added.
static uint8_t *add_record(struct recorder *recorder, const struct ring_record *record, uint8_t *at)
{
	size_t size = ring_record_kept_size(record);
	ring_record_copy(recorder, record, at);
	const struct map_record *map = (const struct map_record *)at;
	int fd = map->header.type == PERF_RECORD_MMAP2 ? hold_file_of(&recorder->drain, map) : -1;
	if (fd < 0)
		return at + size;
	memmove(at + OWN_RECORD_SIZE, at, size);
	return add_own_record(at, RECORD_HELD_FILE, fd) + size;
}

// False if memory ran out.
static bool pass_on_records(struct recorder *recorder, struct ring_records *records, bool is_tick)
{
	struct drain *drain = &recorder->drain;
	if (!rings_list(recorder, records))
		return false;
	if (!records->count && !is_tick)
		return true;
	size_t room = (1 + drain->notes.count) * OWN_RECORD_SIZE;
	vec_for_each(record, records)
		room += ring_record_kept_size(record) + OWN_RECORD_SIZE;
	struct chunk *chunk = memory_alloc(sizeof *chunk + room);
	if (!chunk)
		return false;
	uint8_t *end = chunk->bytes;
	vec_for_each(note, &drain->notes)
		end = add_own_record(end, note->type, note->word);
	drain->notes.count = 0;
	vec_for_each(record, records)
		end = add_record(recorder, record, end);
	rings_release(recorder);
	if (is_tick) {
		end = add_own_record(end, RECORD_TICK, kernel_time_by(CLOCK_MONOTONIC));
		hash_set_free(&drain->held); // The reader may let go of any file at a tick.
	}
	chunk->lease = (struct lease){ 1, &recorder->perf.input->stream, chunk->bytes,
				       end - chunk->bytes };
	atomic_fetch_add(&drain->queued_bytes, chunk->lease.size);
	if (file_write_all(drain->queue[1], &chunk, sizeof(struct chunk *)) == 0)
		return true;
	free(chunk);
	return false;
}

static bool have_all_exited(const struct request *request)
{
	vec_for_each(pid, &request->pids)
		if (!process_has_exited(*pid))
			return false;
	return request->pids.count;
}

// Waits until there is something to do, or until `time`. False if we are to stop.
static bool wait_for_records(struct recorder *recorder, struct pollfd *fds, uint64_t time)
{
	uint64_t now = time_by(CLOCK_MONOTONIC);
	int timeout = time > now ? (int)((time - now) / NS_PER_MILLISECOND) + 1 : 0;
	while (atomic_load(&recorder->drain.queued_bytes) > MAX_QUEUED_BYTES)
		if (poll(fds, 1, BACKLOG_PAUSE_MILLISECONDS) > 0)
			return false;
	return poll(fds, 1 + recorder->rings.count, timeout) <= 0 || !fds[0].revents;
}

static bool drain_until_stopped(struct recorder *recorder)
{
	const struct request *request = &recorder->request;
	AUTO_VEC struct ring_records records = { 0 };
	AUTO_FREE struct pollfd *fds = NEW_ARRAY(struct pollfd, 1 + recorder->rings.count);
	if (!fds)
		return false;
	fds[0] = (struct pollfd){ recorder->drain.stop_fd, POLLIN };
	for (size_t i = 0; i < recorder->rings.count; i++)
		fds[1 + i] = (struct pollfd){ recorder->rings.at[i].fd, POLLIN };
	uint64_t now = time_by(CLOCK_MONOTONIC), tick = now;
	uint64_t end = request->duration ? saturating_add(now, request->duration) : UINT64_MAX;
	while (wait_for_records(recorder, fds, MIN(tick, end)) &&
	       (now = time_by(CLOCK_MONOTONIC)) < end) {
		bool is_tick = now >= tick;
		if ((is_tick && !cpus_follow(recorder)) ||
		    !pass_on_records(recorder, &records, is_tick))
			return false;
		if (is_tick && have_all_exited(request))
			break;
		tick = is_tick ? now + TICK_INTERVAL : tick;
	}
	bool has_followed = cpus_follow(recorder);
	set_events_running(recorder, false);
	return has_followed && pass_on_records(recorder, &records, true);
}

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0 && errno == EINTR)
		continue;
}

static void *drain_main(void *argument)
{
	struct recorder *recorder = argument;
	struct drain *drain = &recorder->drain;
	drain->tid = (int32_t)syscall(SYS_gettid);
	sem_post(&drain->has_tid);
	ask_to_run_promptly();
	wait_for(&drain->may_begin);
	drain->has_failed = drain->has_begun && !drain_until_stopped(recorder);
	close(drain->queue[1]);
	return NULL;
}

struct unspool_error *drain_start(struct recorder *recorder)
{
	struct drain *drain = &recorder->drain;
	drain->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (drain->stop_fd < 0 || pipe2(drain->queue, O_CLOEXEC) != 0)
		return error_system(errno, "cannot record");
	sem_init(&drain->has_tid, 0, 0);
	sem_init(&drain->may_begin, 0, 0);
	sigset_t blocked, previous; // the program's signal handlers belong on its own threads
	sigfillset(&blocked);
	pthread_sigmask(SIG_BLOCK, &blocked, &previous);
	int number = pthread_create(&drain->thread, NULL, drain_main, recorder);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	drain->is_running = !number;
	if (number)
		close(drain->queue[1]);
	else
		wait_for(&drain->has_tid);
	return number ? error_system(number, "cannot start the recording thread") : NULL;
}

void drain_begin(struct drain *drain)
{
	drain->has_begun = true;
	sem_post(&drain->may_begin);
}

void drain_cancel(struct drain *drain)
{
	if (!drain->is_running)
		return;
	drain_stop(drain);
	sem_post(&drain->may_begin);
}

bool drain_add_note(struct drain *drain, uint32_t type, uint64_t word)
{
	return vec_push(&drain->notes, (struct note){ type, word });
}

void drain_stop(const struct drain *drain)
{
	int saved = errno;
	eventfd_write(drain->stop_fd, 1);
	errno = saved;
}

struct chunk *drain_take(struct recorder *recorder)
{
	struct drain *drain = &recorder->drain;
	struct chunk *chunk = NULL;
	if (!drain->is_running)
		return NULL;
	while (read(drain->queue[0], &chunk, sizeof(struct chunk *)) < 0 && errno == EINTR)
		continue;
	if (!chunk) {
		pthread_join(drain->thread, NULL);
		drain->is_running = false;
		return NULL;
	}
	atomic_fetch_sub(&drain->queued_bytes, chunk->lease.size);
	chunk->lease.stream->leased_bytes += chunk->lease.size;
	return chunk;
}
