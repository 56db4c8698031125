// Which events get a filter, and which of them it allows to watch whole CPUs.
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "record/perf/sampler.h"

bool perf_takes_filter(const struct perf_filter *filter)
{
	struct perf_event_attr attr = request_dummy_attr();
	CLEANUP(file_close) int fd = event_open(&attr, -1, sched_getcpu());
	return fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, filter->program) == 0;
}

// A program on a tracepoint is of another kind, and would filter what other recorders get too.
bool is_filtered(const struct perf_sampler *perf, const struct perf_event_attr *attr)
{
	return perf->filter && attr->type != PERF_TYPE_TRACEPOINT && attr != &perf->tracking;
}

// An event that follows threads starts a whole period in each new one, and so never samples those
// that live for less. Tracepoints and the other software events mostly have short periods.
bool misses_short_threads(const struct perf_event_attr *attr)
{
	return attr_is_clock(attr) ||
	       (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT);
}

bool watches_whole_cpus(const struct perf_sampler *perf, const struct perf_event_attr *attr)
{
	return !perf->request->pids.count ||
	       (is_filtered(perf, attr) && misses_short_threads(attr));
}
