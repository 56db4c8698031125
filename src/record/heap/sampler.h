// Allocations and frees, as the library in preload/ reports them from inside each process:
//
//	ring.h		the memory that the two share
//	launch.c	what a program needs to be started with the library
//	listing.c	reads the ring, and follows how much memory is in use
//	decode.c	its records as events
//	steps.c		tells the programs how to walk their stacks themselves
//	unseen.c	notices programs that run without the library
//	sampler.c	all of that as a sampler
//
// It uses no perf events, and so no privileges. It reports processes and maps itself, and is the
// only sampler of its recording.
#pragma once

#include "record/heap/ring.h"
#include "record/recorder.h"

#define HEAP_LIBRARY "libunspool-heap.so"

enum {
	HEAP_TYPE_ALLOCATED,
	HEAP_TYPE_LEAKED,
};

struct heap_process {
	int32_t pid;
	uint64_t live_bytes;
};

struct live_reading {
	uint64_t time, bytes;
};

// A process that was gone before the head was read has all of its records before that.
struct ring_look {
	struct id_list gone;
	uint64_t time, head;
};

struct watched_program {
	int32_t pid;
	uint64_t inode;
	unsigned looks_left; // This is 0 once it is settled whether it has the library.
};

struct watched_programs {
	VEC(struct watched_program);
};

struct heap_sampler {
	struct sampler sampler;
	// These are settled while the recording is opened.
	struct heap_ring *ring;
	int ring_fd, timer_fd;
	int64_t clock_offset; // This is how far the programs' clock is ahead of the kernel's.

	// The draining thread owns these.
	bool holds_ring, is_damaged, has_seen_process;
	uint64_t listed_to, last_time;
	struct ring_look look;
	VEC(struct heap_record) notes; // These are the listed records that are not in the ring.
	VEC(struct heap_process) processes; // These have not exited.
	size_t last_process;
	struct watched_programs programs;
	uint64_t live_bytes;
	struct live_reading noted, peak; // The peak is of the time since that reading.

	// The reader's thread owns these.
	struct step_learner learner;
	uint64_t code_version; // This is of the last dump that was decoded.
	uint64_t dumps, evictions;
};

extern const struct sampler_type heap_sampler_type;

// launch.c

// Refuses a program that the library cannot get into. It is looked for as execvp() would.
struct unspool_error *heap_check_program(const char *program) MUST_CHECK;
// Sets the recorder's environment.
struct unspool_error *heap_make_environment(struct heap_sampler *heap) MUST_CHECK;

// listing.c

static inline bool heap_is_behind(const struct heap_sampler *heap)
{
	return heap->listed_to != heap->look.head && !heap->is_damaged;
}

// It may leave some records for the next time, unless the ring is closed.
bool heap_list(struct heap_sampler *heap, struct listed_records *records);
const struct heap_record *heap_listed_record(const struct heap_sampler *heap,
					     const struct listed_record *listed);

// steps.c

void heap_learn_step(struct step_learner *learner, uint64_t pc, bool is_return,
		     struct plain_step step);

// unseen.c

// Returns false if memory ran out.
bool heap_look_for_unseen(struct heap_sampler *heap);

// decode.c

// The map points into the record. Returns false if the record's line is no map.
bool heap_parse_map(const struct heap_record *record, struct map *map,
		    struct file_identity *identity);
bool heap_decode(struct heap_sampler *heap, const struct heap_record *record, struct arena *arena,
		 struct event *event);
