// The sampler that uses perf_event_open(2). Besides samples it reports processes and their maps,
// which the samples of every other sampler depend on.
//
//	sampler.c	the interface of a sampler
//	attach.c	opens the kernel's events, and refusal.c says why it would not
//	filter.c	which of them run another sampler's BPF program
//	cpus.c		which CPUs there are, now and later
//	rings.c		the buffers that the kernel writes to
//	decode.c	their records as events
//	shortfall.c	a second sampler, of what the events count and do not sample
#pragma once

#include "record/recorder.h"
#include "source/perf/reader.h"

extern const struct sampler_type perf_sampler_type, shortfall_sampler_type;

// A BPF program that another sampler has the kernel run at each sample, which is written only if
// the program says so. Unless all processes are recorded, it drops the samples of those not
// followed.
struct perf_filter {
	int program;
	uint32_t max_stack_size; // The samples that it takes itself have up to this many bytes.
	// Follows a process and the children that it will start. Returns false if that fails.
	bool (*follow)(struct perf_filter *filter, int32_t pid);
};

// Returns the recorder's perf sampler, once that is open.
struct perf_sampler *perf_sampler_in(const struct recorder *recorder);
// Tells whether the kernel allows the filter on events that watch whole CPUs.
bool perf_takes_filter(const struct perf_filter *filter);
// Completes a sample that the filter took itself, for the event with that id. Its registers are in
// perf's order. Returns false if it is to be left out. It is for the reader's thread.
bool perf_adopt_sample(struct perf_sampler *perf, uint64_t id, struct event *event);

// The rest is for this folder.

struct recorded_cpu {
	int32_t number;
	bool is_online, is_watched;
};

struct open_event {
	int fd, cpu;
	uint32_t event_type; // This is NONE for the tracking event.
	uint32_t ring;
	bool is_of_cpu; // It watches the whole CPU, and not just a thread there.
};

struct ring {
	int fd;
	struct perf_event_mmap_page *control; // This is NULL unless the ring is mapped.
	uint8_t *data;
	size_t size;	 // This is a power of two.
	uint64_t listed; // The records before this position have been listed.
	bool was_full;	 // At some time it may have had no room for a record.
};

// Each CPU has two. Records of processes and maps have their own, so that a flood of samples does
// not push them out, and so that each of them wakes us at once.
enum ring_use {
	RING_OF_SAMPLES,
	RING_OF_TASKS,
	RINGS_PER_CPU,
};

// The ids of events that were opened for a CPU that came online, until the reader learns them.
struct late_ids {
	pthread_mutex_t lock;
	atomic_bool has_any;
	VEC(struct perf_id);
};

// If two events watch the same thread on the same CPU, this says which of them is listened to.
struct watcher {
	uint64_t id, time;
	int32_t tid, cpu;
	uint32_t event_type;
};

// A process that has called exec, and has mapped nothing of its new program yet.
struct unfinished_exec {
	int32_t pid;
	char name[16];
};

struct perf_sampler {
	struct sampler sampler;

	// These are settled while the recording is opened. From then on both threads only read
	// them.
	struct request *request;
	struct perf_filter *filter; // This may be NULL.
	struct perf_event_attr tracking;
	bool is_denied_kernel;
	bool may_watch_twice; // Threads were started while we were attaching.

	// The draining thread owns these while it runs.
	VEC(struct recorded_cpu) cpus; // Those that were online at first come first.
	VEC(struct ring) rings;	       // Each CPU that was there at first has RINGS_PER_CPU.
	VEC(struct open_event) events;

	// Both threads use this, under its lock.
	struct late_ids late_ids;

	// The reader's thread owns the rest.
	struct perf_reader *reader; // It parses the records, which are those of a perf.data file.
	uint64_t exits;		    // This many threads have ended.
	uint64_t lost;		    // The records have told of this many that were dropped.
	VEC(struct unfinished_exec) execs;
	VEC(struct watcher) watchers;
	struct table watcher_table;
	size_t recent_watchers; // So many were left when the old ones were last dropped.
};

// attach.c

// Returns the descriptor, or minus the errno value.
int event_open(struct perf_event_attr *attr, int32_t tid, int cpu);
// Opens all events, and makes them the input's event types. They do not count yet.
struct unspool_error *attach_events(struct perf_sampler *perf) MUST_CHECK;
// Opens and starts the events that watch all of the CPU at that index, in place of any that it had.
// It is for the draining thread, and returns false if the kernel refuses.
bool attach_cpu(struct perf_sampler *perf, size_t index);
// Starts all events, but for those that start by themselves at an exec.
void start_events(const struct perf_sampler *perf);
void stop_events(const struct perf_sampler *perf);
// Returns how many records the kernel had no room for, or 0 if it is too old to say.
uint64_t count_dropped_records(const struct perf_sampler *perf);

// filter.c; `attr` is one of the request's, or the sampler's `tracking`

bool is_filtered(const struct perf_sampler *perf, const struct perf_event_attr *attr);
bool misses_short_threads(const struct perf_event_attr *attr);
bool watches_whole_cpus(const struct perf_sampler *perf, const struct perf_event_attr *attr);

// cpus.c; these return false if memory ran out

bool cpus_list(struct perf_sampler *perf) MUST_CHECK;
// Sees to CPUs that have come online. It is for the draining thread.
bool cpus_follow(struct perf_sampler *perf) MUST_CHECK;

// refusal.c

// `pid` is -1 for all CPUs, and 0 for ourselves.
struct unspool_error *explain_refusal(struct perf_sampler *perf, const struct perf_event_attr *attr,
				      int32_t pid, int number) MUST_CHECK;

// rings.c

struct unspool_error *rings_open(struct perf_sampler *perf) MUST_CHECK;
void rings_close(struct perf_sampler *perf);
bool rings_list(struct perf_sampler *perf, uint64_t latest, struct listed_records *records)
	MUST_CHECK;
// Copies a record without the stale end of its dump.
void rings_copy(const struct perf_sampler *perf, const struct listed_record *record, uint8_t *to);
// Gives the kernel back the room of listed records.
void rings_release(struct perf_sampler *perf);

// decode.c

// Returns false if the record makes no event.
bool decode_record(struct perf_sampler *perf, const struct queued_record *queued,
		   struct arena *arena, struct event *event);
