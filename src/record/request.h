// What the options ask for:
//
//	request.c	rates and sizes
//	events.c	events, as the attrs that the kernel takes; tracepoints.c has their
// descriptions 	targets.c	which processes
#pragma once

#include <unspool/live.h>

#include "base/arena.h"
#include "base/notify.h"
#include "record/process.h"
#include "source/perf/layout.h"

// Every event has these, which settles where a record's time and id are.
#define LIVE_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

struct requested_tracepoint {
	uint64_t id;
	const char *name;   // This is SUBSYSTEM:NAME.
	const char *folder; // This is where tracefs describes it.
};

struct request {
	VEC(struct perf_event_attr) attrs;
	VEC(struct requested_tracepoint) tracepoints;
	struct text tracing_data;
	// With no pids, whole CPUs are watched, though only while the cgroup runs if there is one.
	struct id_list pids;
	const char *cgroup; // This is its folder, or NULL.
	int cgroup_fd;
	struct arena arena;
	uint64_t flags, frequency, duration;
	uint64_t heap;	     // Unless this is 0, it is the mean bytes between sampled allocations.
	const char *program; // This may be NULL, and holds only while the recording is opened.
	uint32_t stack_size; // This is 0 until it is chosen, and with frame pointers.
	bool is_default_event; // The event may give way to one that this machine has.
	bool needs_kernel;
	bool wants_every_switch; // Context switches were named beside --off-cpu.
};

struct unspool_error *request_parse(struct request *request,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier) MUST_CHECK;
void request_free(struct request *request);
// Estimates how many bytes of live stack are sampled in a second while all CPUs are busy.
uint64_t request_bytes_per_second(const struct request *request);
// Whether samples are so few that the recorder's wake-ups would be most of its cost.
bool request_is_sparse(const struct request *request);
// These say how large a ring of samples should be, and choose the dump that suits the one we got.
size_t request_ring_size(const struct request *request, size_t cpus);
void request_choose_stack_size(struct request *request, size_t ring_size);
// Refuses a period that a clock event would not keep to, and lowers such a frequency.
struct unspool_error *request_check_clock(struct perf_event_attr *attr,
					  const struct notifier *notifier) MUST_CHECK;
// Returns an event that never counts, laid out like the others.
struct perf_event_attr request_dummy_attr(void);
bool attr_is_clock(const struct perf_event_attr *attr);
bool attr_is_software(const struct perf_event_attr *attr, uint64_t config);

// events.c

struct unspool_error *request_add_events(struct request *request,
					 const struct unspool_live_opts *options) MUST_CHECK;

// tracepoints.c

// Appends those that SUBSYSTEM:NAME matches, as a shell's pattern, and are not there yet.
struct unspool_error *request_find_tracepoints(struct request *request, const char *pattern)
	MUST_CHECK;
// Fills in `tracing_data`, in perf's layout. False if memory ran out.
bool request_describe_tracepoints(struct request *request) MUST_CHECK;
// NULL unless the event is a tracepoint.
const char *request_tracepoint_name(const struct request *request,
				    const struct perf_event_attr *attr);

// targets.c; the last two return false if memory ran out

struct unspool_error *request_add_targets(struct request *request,
					  const struct unspool_live_opts *options) MUST_CHECK;
// Appends the processes that are recorded and run now.
bool request_list_processes(const struct request *request, struct id_list *pids) MUST_CHECK;
// Appends the running descendants of `pids` that it lacks, but not this process and its own.
bool add_descendants(struct id_list *pids) MUST_CHECK;
