// The thread that empties the samplers' buffers. It does as little as it can, and never waits for
// the reader while there is memory to spare, so unwinding and naming may take their time.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/sorted.h"
#include "os/proc.h"
#include "record/recorder.h"
#include "record/wall_clock.h"

#define NS_PER_MILLISECOND UINT64_C(1000000)
#define TICK_INTERVAL (200 * NS_PER_MILLISECOND)
// A frame's name is written a tick after its sample, and both have to be within a second. Runtimes
// cannot wait so long to be read, so samples are passed on once between two such ticks.
#define UNHURRIED_TICK_INTERVAL (500 * NS_PER_MILLISECOND)
// A runtime's frames can be named only while it lives, and a script may be done within a tick. So
// for a while after a process first generates code, samples are passed on more often.
#define PROMPT_INTERVAL (10 * NS_PER_MILLISECOND)
#define UNHURRIED_PROMPT_INTERVAL (50 * NS_PER_MILLISECOND)
#define PROMPT_SPAN NS_PER_SECOND
// The queue holds a second of samples of the usual size from every CPU, within these limits. Past
// that the buffers are left to overflow, which is counted.
#define SMALLEST_QUEUE (32 * MIB)
#define LARGEST_QUEUE (512 * MIB)
// Past this many descriptors that the reader has not taken, binaries are looked for by their paths.
#define MAX_QUEUED_FILES 512
#define MAX_WAITING_BYTES MIB
#define BACKLOG_PAUSE_MILLISECONDS 5

// For sched_setattr(2), which older C libraries do not declare.
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

// With every CPU busy we still have to run soon after we wake. The lowest real-time priority is
// surest, unless a limit on its use could kill us. That takes privileges, as does a better nice
// value. Anyone may ask for a short time slice, which helps since Linux 6.12.
static void ask_to_run_promptly(void)
{
	struct rlimit limit;
	struct scheduling real_time = { sizeof real_time, SCHED_FIFO, .priority = 1 };
	if (getrlimit(RLIMIT_RTTIME, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY &&
	    syscall(SYS_sched_setattr, 0, &real_time, 0) == 0)
		return;
	struct scheduling wanted = { sizeof wanted, .nice = -20,
				     .runtime = NS_PER_MILLISECOND / 2 };
	if (syscall(SYS_sched_setattr, 0, &wanted, 0) == 0)
		return;
	wanted.nice = getpriority(PRIO_PROCESS, 0);
	syscall(SYS_sched_setattr, 0, &wanted, 0);
}

void drain_hurry(struct drain *drain)
{
	drain->prompt_until = time_by(CLOCK_MONOTONIC) + PROMPT_SPAN;
}

int drain_hold_file(struct drain *drain, int32_t pid, const struct map *map)
{
	int32_t *generator = &drain->generators[(uint32_t)pid % ARRAY_SIZE(drain->generators)];
	if (starts_with(map->path, "//anon") && *generator != pid) {
		*generator = pid;
		drain_hurry(drain);
	}
	if (drain->queued_files >= MAX_QUEUED_FILES)
		return -1;
	int fd = hold_file(&drain->held, pid, map);
	drain->queued_files += fd >= 0;
	drain->is_urgent |= fd >= 0;
	return fd;
}

void drain_add_blind_spot(struct drain *drain, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&drain->blind_spots, format, arguments);
	va_end(arguments);
	text_add_string(&drain->blind_spots, "\n");
}

static bool list_up_to(struct recorder *recorder, uint64_t latest, struct listed_records *records)
{
	for (size_t i = 0; i < recorder->samplers.count; i++) {
		struct sampler *sampler = recorder->samplers.at[i];
		size_t first = records->count;
		if (!sampler->type->list(sampler, latest, records))
			return false;
		while (first < records->count)
			records->at[first++].sampler = i;
	}
	return true;
}

// A record is in its buffer before anything that depends on it happens. So a second look at all
// buffers finds whatever has to come before the records of the first, and nothing is held back.
static bool list_in_time_order(struct recorder *recorder, struct listed_records *records)
{
	uint64_t latest = 0;
	records->count = 0;
	if (!list_up_to(recorder, UINT64_MAX, records))
		return false;
	vec_for_each(record, records)
		latest = MAX(latest, record->time);
	return list_up_to(recorder, latest, records) && vec_sort_by_key(records);
}

// Returns NULL if memory ran out.
static struct chunk *copy_to_chunk(struct recorder *recorder, const struct listed_records *records)
{
	size_t size = records->count * sizeof(struct queued_record);
	vec_for_each(record, records)
		size += align_up(record->size, 8);
	struct chunk *chunk = memory_alloc(sizeof *chunk + size);
	if (!chunk)
		return NULL;
	// A lease is known for a buffer of its own by the bytes starting right behind it.
	*chunk = (struct chunk){ { 1, &recorder->input.stream, (uint8_t *)(&chunk->lease + 1),
				   size } };
	uint8_t *at = (uint8_t *)(chunk->records + records->count);
	vec_for_each(record, records) {
		struct sampler *sampler = recorder->samplers.at[record->sampler];
		struct queued_record *queued = &chunk->records[chunk->count++];
		*queued = (struct queued_record){ at, record->size, record->sampler, .file = -1 };
		sampler->type->copy(sampler, record, queued);
		at += align_up(queued->size, 8);
	}
	return chunk;
}

static void add_tick(struct drain *drain, struct chunk *chunk)
{
	chunk->tick = kernel_time_by(CLOCK_MONOTONIC);
	chunk->unix_offset = wall_clock_offset();
	hash_set_free(&drain->held); // The reader may let go of any file at a tick.
	if (drain->blind_spots.size && text_string(&drain->blind_spots)) {
		chunk->blind_spots = drain->blind_spots.at;
		drain->blind_spots = (struct text){ 0 };
	}
}

static bool wake_reader(struct drain *drain)
{
	size_t count = drain->waiting_count;
	drain->waiting_count = 0;
	drain->is_urgent = false;
	if (file_write_all(drain->queue[1], drain->waiting, count * sizeof(struct chunk *)) == 0)
		return true;
	while (count--) {
		free(drain->waiting[count]->blind_spots);
		free(drain->waiting[count]);
	}
	return false;
}

// Returns false if memory ran out.
static bool queue_records(struct recorder *recorder, struct listed_records *records, bool is_tick)
{
	struct drain *drain = &recorder->drain;
	if (!list_in_time_order(recorder, records))
		return false;
	if (!records->count && !is_tick)
		return true;
	struct chunk *chunk = copy_to_chunk(recorder, records);
	if (!chunk)
		return false;
	vec_for_each(sampler, &recorder->samplers)
		(*sampler)->type->release(*sampler);
	if (is_tick)
		add_tick(drain, chunk);
	atomic_fetch_add(&drain->queued_bytes, chunk->lease.size);
	drain->waiting[drain->waiting_count++] = chunk;
	return true;
}

static uint64_t tick_interval(const struct drain *drain)
{
	return drain->is_unhurried ? UNHURRIED_TICK_INTERVAL : TICK_INTERVAL;
}

static uint64_t longest_delay(const struct drain *drain, uint64_t now)
{
	if (now < drain->prompt_until)
		return drain->is_unhurried ? UNHURRIED_PROMPT_INTERVAL : PROMPT_INTERVAL;
	return drain->is_unhurried ? UNHURRIED_TICK_INTERVAL / 2 : TICK_INTERVAL;
}

// The kernel wakes us for each thread that starts or ends, which is no reason to wake the reader.
static bool pass_on_records(struct recorder *recorder, struct listed_records *records, bool is_tick)
{
	struct drain *drain = &recorder->drain;
	bool is_queued = queue_records(recorder, records, is_tick);
	uint64_t now = time_by(CLOCK_MONOTONIC), due = now + longest_delay(drain, now);
	drain->due = MIN(drain->due, due);
	if (is_queued && drain->is_unhurried && !is_tick && !drain->is_urgent && now < drain->due &&
	    drain->waiting_count < MAX_WAITING_CHUNKS && drain->queued_bytes < MAX_WAITING_BYTES)
		return true;
	drain->due = due;
	return wake_reader(drain) && is_queued;
}

static bool tick_samplers(struct recorder *recorder)
{
	vec_for_each(sampler, &recorder->samplers)
		if ((*sampler)->type->tick && !(*sampler)->type->tick(*sampler))
			return false;
	return true;
}

static bool have_all_exited(const struct request *request)
{
	vec_for_each(pid, &request->pids)
		if (!process_has_exited(*pid))
			return false;
	return request->pids.count;
}

// Waits until there is something to do, or until `time`. Returns false if we are to stop.
static bool wait_for_records(struct drain *drain, uint64_t time)
{
	while (atomic_load(&drain->queued_bytes) > drain->max_queued_bytes)
		if (poll(&(struct pollfd){ drain->stop_fd, POLLIN }, 1,
			 BACKLOG_PAUSE_MILLISECONDS) > 0)
			return false;
	uint64_t now = time_by(CLOCK_MONOTONIC);
	int timeout = time > now ? (int)((time - now) / NS_PER_MILLISECOND) + 1 : 0;
	struct epoll_event ready[64];
	for (int i = epoll_wait(drain->epoll_fd, ready, ARRAY_SIZE(ready), timeout); i > 0; i--)
		if (ready[i - 1].data.fd == drain->stop_fd)
			return false;
	return true;
}

static bool drain_until_stopped(struct recorder *recorder)
{
	const struct request *request = &recorder->request;
	AUTO_VEC struct listed_records records = { 0 };
	uint64_t now = time_by(CLOCK_MONOTONIC), tick = now;
	uint64_t end = request->duration ? saturating_add(now, request->duration) : UINT64_MAX;
	while (wait_for_records(&recorder->drain, MIN(MIN(tick, end), recorder->drain.due)) &&
	       (now = time_by(CLOCK_MONOTONIC)) < end) {
		bool is_tick = now >= tick;
		if ((is_tick && !tick_samplers(recorder)) ||
		    !pass_on_records(recorder, &records, is_tick))
			return false;
		if (is_tick && have_all_exited(request))
			break;
		tick = is_tick ? now + tick_interval(&recorder->drain) : tick;
	}
	bool has_ticked = tick_samplers(recorder);
	vec_for_each(sampler, &recorder->samplers)
		if ((*sampler)->type->stop)
			(*sampler)->type->stop(*sampler);
	return has_ticked && pass_on_records(recorder, &records, true);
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
	drain->has_failed |= !wake_reader(drain);
	close(drain->queue[1]);
	return NULL;
}

struct unspool_error *drain_start(struct recorder *recorder)
{
	struct drain *drain = &recorder->drain;
	drain->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	drain->queue[0] = -1;
	if (drain->stop_fd < 0 || drain->epoll_fd < 0)
		return error_system(errno, "cannot record");
	TRY(drain_watch(drain, drain->stop_fd));
	if (pipe2(drain->queue, O_CLOEXEC) != 0)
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

// Some descriptors are ready whenever they have any record at all, so only a wake-up counts.
struct unspool_error *drain_watch(struct drain *drain, int fd)
{
	struct epoll_event wanted = { EPOLLIN | EPOLLET, .data.fd = fd };
	return epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) == 0
		       ? NULL
		       : error_system(errno, "cannot record");
}

void drain_begin(struct drain *drain, uint64_t bytes_per_second)
{
	drain->max_queued_bytes = MIN(MAX(bytes_per_second, SMALLEST_QUEUE), LARGEST_QUEUE);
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

void drain_stop(const struct drain *drain)
{
	int saved = errno;
	eventfd_write(drain->stop_fd, 1);
	errno = saved;
}

struct chunk *drain_take(struct drain *drain)
{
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

void drain_free(struct drain *drain)
{
	file_close(&drain->stop_fd);
	file_close(&drain->epoll_fd);
	file_close(&drain->queue[0]);
	hash_set_free(&drain->held);
	text_free(&drain->blind_spots);
}
