// Opens the kernel's events: each of them once for each CPU and each thread that exists. Threads
// and processes that start later inherit them.
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/recorder.h"

// Threads that start faster than we attach inherit from those that we did attach to.
#define MAX_ROUNDS 8
// A round whose new threads had all exited does not count: their successors have nothing to
// inherit.
#define MAX_TRIES 256

int event_open(struct perf_event_attr *attr, int32_t tid, int cpu)
{
	long fd = syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

// Tries the event on ourselves. 0 or an errno value.
static int probe(const struct recorder *recorder, struct perf_event_attr attr)
{
	int fd = event_open(&attr, 0, recorder->cpus.at[0].number);
	if (fd < 0)
		return -fd;
	close(fd);
	return 0;
}

static bool is_denial(int number)
{
	return number == EACCES || number == EPERM;
}

// Makes do with what this machine has and allows, as far as the request leaves that open.
static struct unspool_error *settle_event(struct recorder *recorder, struct perf_event_attr *attr)
{
	const struct request *request = &recorder->request;
	int number = probe(recorder, *attr);
	if (is_denial(number) && !attr->exclude_kernel && !request->needs_kernel) {
		attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
		recorder->is_denied_kernel = true;
		number = probe(recorder, *attr);
	}
	if (number && request->is_default_event && attr->type == PERF_TYPE_HARDWARE) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		return settle_event(recorder, attr);
	}
	if (number)
		return explain_refusal(recorder, attr, 0, number);
	recorder->sees_kernel |= !attr->exclude_kernel;
	return request_check_clock(attr, recorder->perf.input->notifier);
}

// The event that reports processes and maps, with what an older kernel lacks left out.
static struct perf_event_attr tracking_attr(const struct recorder *recorder)
{
	struct perf_event_attr attr = request_dummy_attr(), more;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	more = attr;
	more.ksymbol = recorder->sees_kernel; // Linux 5.1
	attr = probe(recorder, more) ? attr : more;
	more.build_id = 1; // 5.12
	attr = probe(recorder, more) ? attr : more;
	more.read_format = READ_FORMAT_LOST; // 6.0
	return probe(recorder, more) ? attr : more;
}

static struct unspool_error *add_event_type(struct recorder *recorder,
					    const struct perf_event_attr *attr)
{
	struct bytes bytes = { (const uint8_t *)attr, attr->size };
	const char *fault =
		perf_add_attr(&recorder->perf, cursor_over(bytes, false), (struct cursor){ 0 });
	return fault ? error_new(UNSPOOL_ERROR_USAGE, "%s", fault) : NULL;
}

// `event_type` is NONE for the tracking event. 0 or an errno value.
static int open_on_cpu(struct recorder *recorder, struct perf_event_attr *attr, uint32_t event_type,
		       int32_t tid, size_t index, uint64_t *id)
{
	enum ring_use use = event_type == NONE ? RING_OF_TASKS : RING_OF_SAMPLES;
	int cpu = recorder->cpus.at[index].number;
	if (!vec_reserve(&recorder->events, 1))
		return ENOMEM;
	int fd = event_open(attr, tid, cpu);
	if (fd < 0)
		return -fd;
	recorder->events.at[recorder->events.count++] = (struct open_event){ fd, cpu };
	int ring_fd = recorder->rings.at[index * RINGS_PER_CPU + use].fd;
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) || ioctl(fd, PERF_EVENT_IOC_ID, id)
		       ? errno
		       : 0;
}

static int open_on_each_cpu(struct recorder *recorder, struct perf_event_attr attr,
			    uint32_t event_type, int32_t tid)
{
	attr.inherit = tid != -1;
	attr.enable_on_exec = tid != -1 && recorder->request.flags & UNSPOOL_LIVE_FROM_EXEC;
	for (size_t i = 0; i < recorder->cpus.count; i++) {
		struct recorded_cpu *cpu = &recorder->cpus.at[i];
		if (!cpu->is_watched)
			continue;
		uint64_t id = 0;
		int number = open_on_cpu(recorder, &attr, event_type, tid, i, &id);
		if (number && number != ESRCH && !cpu->is_online)
			cpu->is_watched = false; // That matters only if it comes online.
		else if (number)
			return number;
		else if (event_type != NONE && !perf_add_id(&recorder->perf, id, event_type))
			return ENOMEM;
	}
	return 0;
}

static void close_events_of(struct recorder *recorder, int cpu)
{
	size_t kept = 0;
	vec_for_each(event, &recorder->events) {
		if (event->cpu == cpu)
			close(event->fd);
		else
			recorder->events.at[kept++] = *event;
	}
	recorder->events.count = kept;
}

bool attach_cpu(struct recorder *recorder, size_t index)
{
	close_events_of(recorder, recorder->cpus.at[index].number);
	size_t first = recorder->events.count;
	uint64_t id = 0;
	if (open_on_cpu(recorder, &recorder->tracking, NONE, -1, index, &id) != 0)
		return false;
	for (uint32_t i = 0; i < recorder->request.attrs.count; i++)
		if (open_on_cpu(recorder, &recorder->request.attrs.at[i], i, -1, index, &id) != 0 ||
		    !drain_add_note(&recorder->drain, RECORD_NEXT_EVENT_TYPE, i) ||
		    !drain_add_note(&recorder->drain, RECORD_EVENT_ID, id))
			return false;
	for (size_t i = first; i < recorder->events.count; i++)
		ioctl(recorder->events.at[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	return true;
}

// Both ids are -1 for all that runs. A thread that has just exited is no failure.
static struct unspool_error *attach_thread(struct recorder *recorder,
					   const struct perf_event_attr *tracking, int32_t pid,
					   int32_t tid)
{
	const struct perf_event_attr *attr = tracking;
	int number = open_on_each_cpu(recorder, *attr, NONE, tid);
	for (uint32_t i = 0; !number && i < recorder->request.attrs.count; i++) {
		attr = &recorder->request.attrs.at[i];
		number = open_on_each_cpu(recorder, *attr, i, tid);
	}
	return number && number != ESRCH ? explain_refusal(recorder, attr, pid, number) : NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

// Nothing tells whether a thread that turns up meanwhile has inherited the events. So it gets its
// own, and the reader leaves out what then comes twice.
static struct unspool_error *attach_process(struct recorder *recorder,
					    const struct perf_event_attr *tracking, int32_t pid)
{
	AUTO_VEC struct id_list attached = { 0 }, tids = { 0 };
	size_t known = SIZE_MAX, first = recorder->events.count;
	for (unsigned tries = 0, round = 0;
	     tries < MAX_TRIES && round < MAX_ROUNDS && known != attached.count; tries++) {
		size_t opened = recorder->events.count;
		known = attached.count;
		tids.count = 0;
		TRY_ALLOC(list_threads(pid, &tids));
		vec_for_each(tid, &tids) {
			if (known && bsearch(tid, attached.at, known, sizeof *tid, compare_ids))
				continue;
			TRY(attach_thread(recorder, tracking, pid, *tid));
			TRY_ALLOC(vec_push(&attached, *tid));
			recorder->may_watch_twice |= tries > 0;
		}
		vec_sort(&attached, compare_ids);
		round += recorder->events.count > opened;
	}
	return recorder->events.count > first ? NULL
					      : explain_refusal(recorder, tracking, pid, ESRCH);
}

struct unspool_error *attach_events(struct recorder *recorder)
{
	struct request *request = &recorder->request;
	vec_for_each(attr, &request->attrs)
		TRY(settle_event(recorder, attr));
	recorder->tracking = tracking_attr(recorder);
	vec_for_each(cpu, &recorder->cpus)
		cpu->is_watched = cpu->is_online || request->pids.count;
	vec_for_each(attr, &request->attrs) {
		attr->read_format = recorder->tracking.read_format;
		TRY(add_event_type(recorder, attr));
	}
	if (request->flags & UNSPOOL_LIVE_ALL_CPUS)
		TRY(attach_thread(recorder, &recorder->tracking, -1, -1));
	// One of them may be the child of another.
	recorder->may_watch_twice = request->pids.count > 1;
	vec_for_each(pid, &request->pids)
		TRY(attach_process(recorder, &recorder->tracking, *pid));
	return NULL;
}

void set_events_running(const struct recorder *recorder, bool are_running)
{
	vec_for_each(event, &recorder->events)
		ioctl(event->fd, are_running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t count_dropped_records(const struct recorder *recorder)
{
	uint64_t sum = 0, value_and_lost[2];
	vec_for_each(event, &recorder->events)
		if (read(event->fd, value_and_lost, sizeof value_and_lost) == sizeof value_and_lost)
			sum += value_and_lost[1];
	return sum;
}
