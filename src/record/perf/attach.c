// Opens the kernel's events: each of them once for each CPU and, unless it watches all of that, for
// each thread that exists. Threads and processes that start later inherit them.
#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/perf/sampler.h"

// Threads that start faster than we attach inherit from those that we did attach to.
#define MAX_ROUNDS 8
// A round whose new threads had all exited does not count: their successors have nothing to
// inherit.
#define MAX_TRIES 256

static int open_with_flags(struct perf_event_attr *attr, int32_t target, int cpu,
			   unsigned long flags)
{
	long fd = syscall(SYS_perf_event_open, attr, target, cpu, -1, PERF_FLAG_FD_CLOEXEC | flags);
	return fd < 0 ? -errno : (int)fd;
}

int event_open(struct perf_event_attr *attr, int32_t tid, int cpu)
{
	return open_with_flags(attr, tid, cpu, 0);
}

// Tries the event on ourselves. 0 or an errno value.
static int probe(const struct perf_sampler *perf, struct perf_event_attr attr)
{
	int fd = event_open(&attr, 0, perf->cpus.at[0].number);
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
static struct unspool_error *settle_event(struct perf_sampler *perf, struct perf_event_attr *attr)
{
	const struct request *request = perf->request;
	int number = probe(perf, *attr);
	if (is_denial(number) && !attr->exclude_kernel && !request->needs_kernel) {
		attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
		perf->is_denied_kernel = true;
		number = probe(perf, *attr);
	}
	if (number && request->is_default_event && attr->type == PERF_TYPE_HARDWARE) {
		attr->type = PERF_TYPE_SOFTWARE;
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		return settle_event(perf, attr);
	}
	if (number)
		return explain_refusal(perf, attr, 0, number);
	perf->sampler.recorder->sees_kernel |= !attr->exclude_kernel;
	return request_check_clock(attr, perf->reader->input->notifier);
}

// The event that reports processes and maps, with what an older kernel lacks left out.
static struct perf_event_attr tracking_attr(const struct perf_sampler *perf)
{
	struct perf_event_attr attr = request_dummy_attr(), more;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
	more = attr;
	more.ksymbol = perf->sampler.recorder->sees_kernel; // Linux 5.1
	attr = probe(perf, more) ? attr : more;
	more.build_id = 1; // 5.12
	attr = probe(perf, more) ? attr : more;
	more.read_format = READ_FORMAT_LOST; // 6.0
	return probe(perf, more) ? attr : more;
}

static struct unspool_error *add_event_type(struct perf_sampler *perf,
					    const struct perf_event_attr *attr)
{
	struct bytes bytes = { (const uint8_t *)attr, attr->size };
	const char *fault =
		perf_add_attr(perf->reader, cursor_over(bytes, false), (struct cursor){ 0 });
	if (fault)
		return error_new(UNSPOOL_ERROR_USAGE, "%s", fault);
	const char *name = request_tracepoint_name(perf->request, attr);
	if (name)
		perf_name_attr(perf->reader, perf->reader->attrs.count - 1,
			       (struct bytes){ (const uint8_t *)name, strlen(name) });
	if (is_filtered(perf, attr))
		vec_last(&perf->reader->input->event_types)->stack_dump_size =
			perf->filter->max_stack_size;
	return NULL;
}

// `event_type` is NONE for the tracking event.
static const struct perf_event_attr *attr_of(const struct perf_sampler *perf, uint32_t event_type)
{
	return event_type == NONE ? &perf->tracking : &perf->request->attrs.at[event_type];
}

// Returns 0 or an errno value. A `tid` of -1 watches the whole CPU.
static int open_on_cpu(struct perf_sampler *perf, uint32_t event_type, int32_t tid, size_t index,
		       uint64_t *id)
{
	enum ring_use use = event_type == NONE ? RING_OF_TASKS : RING_OF_SAMPLES;
	uint32_t ring = index * RINGS_PER_CPU + use;
	int cpu = perf->cpus.at[index].number;
	struct perf_event_attr attr = *attr_of(perf, event_type);
	attr.inherit = tid != -1;
	attr.enable_on_exec = tid != -1 && perf->request->flags & UNSPOOL_LIVE_FROM_EXEC;
	attr.exclude_idle = tid == -1 && perf->request->pids.count && attr_is_clock(&attr);
	if (!vec_reserve(&perf->events, 1))
		return ENOMEM;
	int fd = perf->request->cgroup ? open_with_flags(&attr, perf->request->cgroup_fd, cpu,
							 PERF_FLAG_PID_CGROUP)
				       : event_open(&attr, tid, cpu);
	if (fd < 0)
		return -fd;
	// An event without its filter must never be started, so it is not kept.
	if ((is_filtered(perf, attr_of(perf, event_type)) &&
	     ioctl(fd, PERF_EVENT_IOC_SET_BPF, perf->filter->program)) ||
	    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, perf->rings.at[ring].fd) ||
	    ioctl(fd, PERF_EVENT_IOC_ID, id)) {
		int number = errno;
		close(fd);
		return number;
	}
	perf->events.at[perf->events.count++] =
		(struct open_event){ fd, cpu, event_type, ring, tid == -1 };
	return 0;
}

// Does nothing if the event is not one for such a `tid`.
static int open_on_each_cpu(struct perf_sampler *perf, uint32_t event_type, int32_t tid)
{
	if (watches_whole_cpus(perf, attr_of(perf, event_type)) != (tid == -1))
		return 0;
	for (size_t i = 0; i < perf->cpus.count; i++) {
		struct recorded_cpu *cpu = &perf->cpus.at[i];
		if (tid == -1 ? !cpu->is_online : !cpu->is_watched)
			continue;
		uint64_t id = 0;
		int number = open_on_cpu(perf, event_type, tid, i, &id);
		if (number && number != ESRCH && !cpu->is_online)
			cpu->is_watched = false; // That matters only if it comes online.
		else if (number)
			return number;
		else if (event_type != NONE && !perf_add_id(perf->reader, id, event_type))
			return ENOMEM;
	}
	return 0;
}

static void close_events_of(struct perf_sampler *perf, int cpu)
{
	size_t kept = 0;
	vec_for_each(event, &perf->events) {
		if (event->cpu == cpu && event->is_of_cpu)
			close(event->fd);
		else
			perf->events.at[kept++] = *event;
	}
	perf->events.count = kept;
}

static bool add_late_id(struct late_ids *ids, uint64_t id, uint32_t event_type)
{
	pthread_mutex_lock(&ids->lock);
	bool is_added = vec_push(ids, (struct perf_id){ id, event_type });
	ids->has_any = true;
	pthread_mutex_unlock(&ids->lock);
	return is_added;
}

bool attach_cpu(struct perf_sampler *perf, size_t index)
{
	close_events_of(perf, perf->cpus.at[index].number);
	size_t first = perf->events.count;
	uint64_t id = 0;
	if (watches_whole_cpus(perf, &perf->tracking) &&
	    open_on_cpu(perf, NONE, -1, index, &id) != 0)
		return false;
	for (uint32_t i = 0; i < perf->request->attrs.count; i++)
		if (watches_whole_cpus(perf, attr_of(perf, i)) &&
		    (open_on_cpu(perf, i, -1, index, &id) != 0 ||
		     !add_late_id(&perf->late_ids, id, i)))
			return false;
	for (size_t i = first; i < perf->events.count; i++)
		ioctl(perf->events.at[i].fd, PERF_EVENT_IOC_ENABLE, 0);
	return true;
}

// Both ids are -1 for the events that watch whole CPUs. A thread that has just exited is no
// failure.
static struct unspool_error *attach_thread(struct perf_sampler *perf, int32_t pid, int32_t tid)
{
	uint32_t event_type = NONE;
	int number = open_on_each_cpu(perf, event_type, tid);
	for (uint32_t i = 0; !number && i < perf->request->attrs.count; i++)
		number = open_on_each_cpu(perf, event_type = i, tid);
	return number && number != ESRCH
		       ? explain_refusal(perf, attr_of(perf, event_type), pid, number)
		       : NULL;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const int32_t *)a, *(const int32_t *)b);
}

// Nothing tells whether a thread that turns up meanwhile has inherited the events. So it gets its
// own, and the reader leaves out what then comes twice.
static struct unspool_error *attach_process(struct perf_sampler *perf, int32_t pid)
{
	if (perf->filter && !perf->filter->follow(perf->filter, pid))
		return error_system(errno, "cannot record process %" PRId32, pid);
	AUTO_VEC struct id_list attached = { 0 }, tids = { 0 };
	size_t known = SIZE_MAX, first = perf->events.count;
	for (unsigned tries = 0, round = 0;
	     tries < MAX_TRIES && round < MAX_ROUNDS && known != attached.count; tries++) {
		size_t opened = perf->events.count;
		known = attached.count;
		tids.count = 0;
		TRY_ALLOC(list_threads(pid, &tids));
		vec_for_each(tid, &tids) {
			if (known && bsearch(tid, attached.at, known, sizeof *tid, compare_ids))
				continue;
			TRY(attach_thread(perf, pid, *tid));
			TRY_ALLOC(vec_push(&attached, *tid));
			perf->may_watch_twice |= tries > 0;
		}
		vec_sort(&attached, compare_ids);
		round += perf->events.count > opened;
	}
	return perf->events.count > first ? NULL
					  : explain_refusal(perf, &perf->tracking, pid, ESRCH);
}

// A child that is born before its parent has been attached to inherits nothing, so we look again.
static struct unspool_error *attach_descendants(struct perf_sampler *perf)
{
	struct id_list *pids = &perf->request->pids;
	for (size_t round = 0, done = 0; round < MAX_ROUNDS && done < pids->count; round++) {
		done = pids->count;
		TRY_ALLOC(add_descendants(pids));
		for (size_t i = done; i < pids->count; i++) {
			struct unspool_error *error = attach_process(perf, pids->at[i]);
			if (error && !process_has_exited(pids->at[i]))
				return error;
			unspool_error_free(error);
			perf->may_watch_twice = true;
		}
	}
	return NULL;
}

struct unspool_error *attach_events(struct perf_sampler *perf)
{
	struct request *request = perf->request;
	vec_for_each(attr, &request->attrs)
		TRY(settle_event(perf, attr));
	perf->tracking = tracking_attr(perf);
	vec_for_each(cpu, &perf->cpus)
		cpu->is_watched = cpu->is_online || request->pids.count;
	vec_for_each(attr, &request->attrs) {
		attr->read_format = perf->tracking.read_format;
		TRY(add_event_type(perf, attr));
	}
	TRY(attach_thread(perf, -1, -1));
	// One of them may be the child of another.
	perf->may_watch_twice = request->pids.count > 1;
	vec_for_each(pid, &request->pids)
		TRY(attach_process(perf, *pid));
	return request->flags & UNSPOOL_LIVE_CHILDREN ? attach_descendants(perf) : NULL;
}

void start_events(const struct perf_sampler *perf)
{
	vec_for_each(event, &perf->events)
		if (event->is_of_cpu || !(perf->request->flags & UNSPOOL_LIVE_FROM_EXEC))
			ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void stop_events(const struct perf_sampler *perf)
{
	vec_for_each(event, &perf->events)
		ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
}

// Some kernels count other things here too: at high rates a clock gets losses while its ring is
// empty. On an event that watches a whole CPU, those need not even be of the recorded processes.
uint64_t count_dropped_records(const struct perf_sampler *perf)
{
	uint64_t sum = 0, value_and_lost[2];
	vec_for_each(event, &perf->events)
		if (perf->rings.at[event->ring].was_full &&
		    read(event->fd, value_and_lost, sizeof value_and_lost) == sizeof value_and_lost)
			sum += value_and_lost[1];
	return sum;
}
