// The state of a live recording, and what its files offer each other.
//
//	request.c	what the options ask for
//	attach.c	opens the kernel's events, and refusal.c says why it would not
//	rings.c		the buffers that the kernel writes to
//	drain.c		a thread that only empties them, so that slow steps lose nothing
//	existing.c	what was there before the recording: threads, maps and the kernel
//	held_files.c	opens binaries while they exist
//	live.c		all of that as events, on the reader's thread
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "input/perf/reader.h"
#include "record/live.h"

// Every event has these, which settles where a record's time and id are.
#define LIVE_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_CPU)

// Records of our own, from the draining thread.
enum {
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

struct drain {
	pthread_t thread;
	bool is_running;
	int stop_fd;
	int queue[2]; // a pipe of pointers to chunks; its writer closes it at the end
	atomic_size_t queued_bytes;
	bool has_failed; // for want of memory; read once the thread has ended
	struct hash_set held;
};

// Which of two events that watch the same thread on the same CPU is listened to.
struct watcher {
	uint64_t id, time;
	int32_t tid, cpu;
	uint32_t counter;
};

struct recorder {
	struct perf_reader perf; // first, so that it is the input's reader too
	struct request request;
	VEC(int) cpus;
	VEC(struct ring) rings; // RINGS_PER_CPU for each of them
	VEC(int) fds;		// of the events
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
	struct hash_set held; // of the existing maps
	uint64_t copied_bytes;
	VEC(struct watcher) watchers;
	struct table watcher_table;
	uint64_t throttles;
};

// request.c

struct unspool_error *request_parse(struct request *request,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier) MUST_CHECK;
// How large a ring of samples should be, and the dump that suits the one that we got.
size_t request_ring_size(const struct request *request, size_t cpus);
void request_choose_stack_size(struct request *request, size_t ring_size);
// An event that never counts, laid out like the others.
struct perf_event_attr request_dummy_attr(void);

// attach.c

// The descriptor, or minus the errno value.
int event_open(struct perf_event_attr *attr, int32_t tid, int cpu);
// Opens all events, and makes them the input's counters. They do not count yet.
struct unspool_error *attach_events(struct recorder *recorder) MUST_CHECK;
void set_events_running(const struct recorder *recorder, bool are_running);
// How many records the kernel says that it dropped; 0 if it is too old to say.
uint64_t count_dropped_records(const struct recorder *recorder);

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

struct unspool_error *drain_start(struct recorder *recorder) MUST_CHECK;
void drain_stop(const struct drain *drain);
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

// Opens the file of a map, unless `held` says that it was tried before. -1 if it does not.
int hold_file(struct hash_set *held, int32_t pid, const struct map *map);
// Takes over `fd`, and gives a descriptor whose bytes stay as they are now, if that is needed.
int freeze_file(int fd, const char *path, uint64_t *copied_bytes);
// Of a 32-bit process under a 64-bit kernel.
bool is_32_bit_vdso(const struct map *map);
void hash_set_free(struct hash_set *set);
