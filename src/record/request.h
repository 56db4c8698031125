// What the options ask for, with events as the attrs that the kernel takes.
#pragma once

#include <unspool/live.h>

#include "base/notify.h"
#include "record/process.h"
#include "source/perf/layout.h"

// Every event has these, which settles where a record's time and id are.
#define LIVE_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

struct request {
	VEC(struct perf_event_attr) attrs;
	struct id_list pids;
	uint64_t flags, frequency, duration;
	uint32_t stack_size;   // This is 0 until it is chosen, and with frame pointers.
	bool is_default_event; // The event may give way to one that this machine has.
	bool needs_kernel;
};

struct unspool_error *request_parse(struct request *request,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier) MUST_CHECK;
void request_free(struct request *request);
// Estimates how many bytes of live stack are sampled in a second while all CPUs are busy.
uint64_t request_bytes_per_second(const struct request *request);
// These say how large a ring of samples should be, and choose the dump that suits the one we got.
size_t request_ring_size(const struct request *request, size_t cpus);
void request_choose_stack_size(struct request *request, size_t ring_size);
// Refuses a period that a clock event would not keep to, and lowers such a frequency.
struct unspool_error *request_check_clock(struct perf_event_attr *attr,
					  const struct notifier *notifier) MUST_CHECK;
// Returns an event that never counts, laid out like the others.
struct perf_event_attr request_dummy_attr(void);
bool attr_is_clock(const struct perf_event_attr *attr);
