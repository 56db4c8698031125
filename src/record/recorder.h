// The state of a live recording, and what its files offer each other.
//
//	request.c	what the options ask for
//	attach.c	opens the kernel's events, and refusal.c says why it would not
//	cpus.c		which CPUs there are, now and later
//	rings.c		the buffers that the kernel writes to
//	drain.c		a thread that only empties them, so that slow steps lose nothing
//	existing.c	what was there before the recording: threads, maps and the kernel
//	held_files.c	opens binaries while they exist
//	live.c		all of that as events, on the reader's thread
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "record/live.h"
#include "source/perf/reader.h"

// Every event has these, which settles where a record's time and id are.
#define LIVE_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

// Records of our own, from the draining thread.
enum {
	RECORD_UNWATCHED_CPU = 250,   // This CPU came online, and has no events.
	RECORD_LATE_CPU = 251,	      // This CPU came online, and got its events only now.
	RECORD_NEXT_EVENT_TYPE = 252, // The next id is of this event type.
	RECORD_EVENT_ID = 253,
	RECORD_TICK = 254,
	RECORD_HELD_FILE = 255, // a descriptor, as a word, for the map that comes next
};

struct id_list {
	VEC(int32_t);
};

struct request {
	VEC(struct perf_event_attr) attrs;
	struct id_list pids;
	uint64_t flags, frequency, duration;
	uint32_t stack_size;   // 0 until it is chosen, and with frame pointers
	bool is_default_event; // so it may give way to one that this machine has
	bool needs_kernel;
};

struct recorded_cpu {
	int32_t number;
	bool is_online, is_watched;
};

struct open_event {
	int fd, cpu;
};

struct ring {
	int fd;
	struct perf_event_mmap_page *control; // NULL unless it is mapped
	uint8_t *data;
	size_t size;	 // a power of two
	uint64_t listed; // how far its records have been
};

// Each CPU has two. Records of processes and maps have their own, so that a flood of samples does
// not push them out, and so that each of them wakes us at once.
enum ring_use {
	RING_OF_SAMPLES,
	RING_OF_TASKS,
	RINGS_PER_CPU,
};

// A record that is still in its ring.
struct ring_record {
	uint64_t time;
	uint64_t position;
	uint32_t ring;
	uint16_t size;
	uint16_t stack_at, stack_kept; // of its dump, if that has a stale end; else 0
};

struct ring_records {
	VEC(struct ring_record);
};

// Records in time order, on their way from one thread to the other.
struct chunk {
	struct lease lease; // first, since ending the lease frees it
	uint8_t bytes[];
};

struct hash_set {
	VEC(uint64_t) hashes;
	struct table table;
};

// One of our own records, which waits for the next chunk.
struct note {
	uint32_t type;
	uint64_t word;
};

struct drain {
	pthread_t thread;
	int32_t tid;
	sem_t has_tid, may_begin;
	bool is_running, has_begun;
	int stop_fd;
	int queue[2]; // a pipe of pointers to chunks; its writer closes it at the end
	atomic_size_t queued_bytes;
	bool has_failed;      // for want of memory; read once the thread has ended
	struct hash_set held; // It has the files that were opened since the last tick.
	atomic_uint queued_files;
	VEC(struct note) notes;
};

// Which of two events that watch the same thread on the same CPU is listened to.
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

struct recorder {
	struct perf_reader perf; // first, so that it is the input's reader too
	struct request request;
	VEC(struct recorded_cpu) cpus; // Those that were online at first come first.
	VEC(struct ring) rings;	       // RINGS_PER_CPU for each that was there at first
	VEC(struct open_event) events;
	struct perf_event_attr tracking;
	bool sees_kernel, is_denied_kernel;
	bool may_watch_twice; // threads were started while we were attaching
	struct drain drain;

	VEC(struct event) existing;
	size_t existing_read;
	bool has_listed_kernel, has_ended;
	struct text kallsyms;
	struct chunk *chunk;
	struct cursor unread; // of the chunk
	int held_fd, next_held_fd;
	char held_path[32];
	uint32_t next_event_type;
	VEC(struct unfinished_exec) execs;
	VEC(struct watcher) watchers;
	struct table watcher_table;
};

// request.c

struct unspool_error *request_parse(struct request *request,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier) MUST_CHECK;
// How large a ring of samples should be, and the dump that suits the one that we got.
size_t request_ring_size(const struct request *request, size_t cpus);
void request_choose_stack_size(struct request *request, size_t ring_size);
// Refuses a period that a clock event would not keep to, and lowers such a frequency.
struct unspool_error *request_check_clock(struct perf_event_attr *attr,
					  const struct notifier *notifier) MUST_CHECK;
// An event that never counts, laid out like the others.
struct perf_event_attr request_dummy_attr(void);

// attach.c

// The descriptor, or minus the errno value.
int event_open(struct perf_event_attr *attr, int32_t tid, int cpu);
// Opens all events, and makes them the input's event types. They do not count yet.
struct unspool_error *attach_events(struct recorder *recorder) MUST_CHECK;
// Opens and starts the events that watch all of the CPU at that index, in place of any that it had.
// It is for the draining thread. False if the kernel refuses.
bool attach_cpu(struct recorder *recorder, size_t index);
void set_events_running(const struct recorder *recorder, bool are_running);
// How many records the kernel says that it dropped; 0 if it is too old to say.
uint64_t count_dropped_records(const struct recorder *recorder);

// cpus.c; these return false if memory ran out

bool cpus_list(struct recorder *recorder) MUST_CHECK;
// Sees to CPUs that have come online. It is for the draining thread.
bool cpus_follow(struct recorder *recorder) MUST_CHECK;

// refusal.c

// `pid` is -1 for all CPUs, and 0 for ourselves.
struct unspool_error *explain_refusal(struct recorder *recorder, const struct perf_event_attr *attr,
				      int32_t pid, int number) MUST_CHECK;
// A number from /proc/sys/kernel.
long kernel_setting(const char *name, long otherwise);

// rings.c

struct unspool_error *rings_open(struct recorder *recorder) MUST_CHECK;
void rings_close(struct recorder *recorder);
// Lists in time order the records that can be taken now. False if memory ran out.
bool rings_list(struct recorder *recorder, struct ring_records *records) MUST_CHECK;
size_t ring_record_kept_size(const struct ring_record *record);
// Copies a record without the stale end of its dump.
void ring_record_copy(const struct recorder *recorder, const struct ring_record *record,
		      uint8_t *to);
// Gives the kernel back the room of listed records.
void rings_release(struct recorder *recorder);

// drain.c

// Starts the thread, which waits for drain_begin().
struct unspool_error *drain_start(struct recorder *recorder) MUST_CHECK;
void drain_begin(struct drain *drain);
void drain_stop(const struct drain *drain);
// Ends the thread, also one that has not begun. The chunks still have to be taken.
void drain_cancel(struct drain *drain);
// Puts a record of our own ahead of the kernel's next ones. False if memory ran out.
bool drain_add_note(struct drain *drain, uint32_t type, uint64_t word) MUST_CHECK;
// Waits for the next chunk, whose lease the caller then holds. NULL at the end.
struct chunk *drain_take(struct recorder *recorder);

// existing.c; these return false if memory ran out

// None if the process is gone.
bool list_threads(int32_t pid, struct id_list *tids) MUST_CHECK;
// A number from /proc/PID/status, such as "Tgid"; -1 if there is none.
long process_status(int32_t pid, const char *key);
bool process_has_exited(int32_t pid);
bool add_existing_processes(struct recorder *recorder) MUST_CHECK;
bool add_existing_kernel(struct recorder *recorder) MUST_CHECK;

// held_files.c

// -1 if the map has no file, or if that is gone.
int open_mapped_file(int32_t pid, const struct map *map);
// Opens the file of a map, unless `held` says that it is open already. -1 if it does not.
int hold_file(struct hash_set *held, int32_t pid, const struct map *map);
// Of a 32-bit process under a 64-bit kernel.
bool is_32_bit_vdso(const struct map *map);
void hash_set_free(struct hash_set *set);
