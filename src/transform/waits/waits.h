// Time off the CPU as events: `blocked` until a thread is woken, `runnable` from then until it
// runs, their sum `off-cpu`, and `wall`, which adds the time on the CPU.
//
//	waits.c		which of them a read gets, and the samples that it gets of them
//	switches.c	waits from context switch records, and the samples taken at those
//	timed.c		waits that their recorder has timed
//	wakers.c	who ended a wait
//	segments.c	waits that go on from one segment into the next
//	held.c		copies of samples
//	trim.c		a second transform, which takes the scheduler's frames off their stacks
#pragma once

#include "model/event_name.h"
#include "transform/transforms.h"
#include "transform/waits/held.h"

enum wait_event {
	WAIT_OFF_CPU,
	WAIT_WALL,
	WAIT_BLOCKED,
	WAIT_RUNNABLE,
	WAIT_EVENT_COUNT,
};

struct wait {
	uint64_t start;
	uint64_t woken; // This is `start` if the thread was preempted, and 0 if it is unknown.
	uint64_t end;
	int32_t cpu;
	const char *waker; // This may be NULL.
};

// A wait that ended before its sample came, as it does if call chains are deferred.
struct stackless_wait {
	struct wait wait;
	uint64_t came_at; // Its sample is no older than this.
};

struct watched_thread {
	int32_t pid, tid;
	bool has_exited, has_stack, has_earlier_stack;
	struct wait open;	    // Its start is 0 unless the thread is off the CPU.
	struct held_sample leaving; // This is the stack of the open wait, if it has one.
	uint64_t came_at;	    // It last came back to a CPU then.
	uint64_t counted_until;	    // A flush has taken its open wait up to then.
	// This was open at the end of a segment, and may go on in the next. Its end is 0 otherwise.
	struct wait earlier;
	struct held_sample earlier_stack;
	VEC(struct stackless_wait) stackless;
	size_t first_stackless; // Those before it are done with.
	// It has run since then, or not at all if that is 0, and for so long since its last sample.
	uint64_t running_since, unsampled_time;
	uint64_t born, wall_time;
	const char *last_waker; // It ended the timed wait that ended at `came_at`.
};

struct waits {
	struct transform transform;
	struct input *input;
	bool is_asked_for; // It is an error if the input has no waits.
	bool is_timed;	   // The input has `blocked` and `runnable` itself.
	bool wants_wakers, has_event_types;
	// These are indexes of the input's event types. Each is NONE until there is one.
	uint32_t event_types[WAIT_EVENT_COUNT], running_event_type, waker_event_type;
	bool is_wanted[WAIT_EVENT_COUNT];
	VEC(struct watched_thread) threads;
	struct table table;
	struct held_sample current; // This is the sample that is being applied, if it is needed.
	uint64_t began, now, lost_at;
	bool is_settled; // A program has started, so no later sample can make the run begin
			 // earlier.
	uint64_t switches, stacks, total_time, stackless_time;
	// wakers.c owns these.
	struct tracepoints *tracepoints;
	struct strings strings;
	struct frame_list frames;
};

// waits.c

// NULL if there is none. The result holds until another thread is added.
struct watched_thread *waits_find_thread(const struct waits *waits, int32_t tid);
// The same, but it adds the thread, and gives NULL if memory ran out. `pid` may be -1.
struct watched_thread *waits_thread_of(struct waits *waits, int32_t pid, int32_t tid);
// Passes on the samples of a wait. `stack` is a held sample, or NULL.
struct unspool_error *waits_add(struct waits *waits, struct watched_thread *thread,
				const struct sample *stack, struct wait wait) MUST_CHECK;
// The same for the open wait as far as `end`. The wait stays open.
struct unspool_error *waits_add_open(struct waits *waits, struct watched_thread *thread,
				     uint64_t end, int32_t cpu) MUST_CHECK;

static inline void close_wait(struct watched_thread *thread)
{
	thread->open = (struct wait){ 0 };
	thread->has_stack = false;
}

// switches.c

struct unspool_error *waits_take_switch(struct waits *waits, struct watched_thread *thread,
					const struct event *event) MUST_CHECK;
// The event's sample is a held one, as it is for the two of timed.c.
struct unspool_error *waits_take_switch_sample(struct waits *waits, struct watched_thread *thread,
					       const struct event *event) MUST_CHECK;
// Passes on the waits that started before `time` and are still without a stack.
struct unspool_error *waits_give_up_stacks(struct waits *waits, struct watched_thread *thread,
					   uint64_t time) MUST_CHECK;

// timed.c

// `since` is the start of a wait that the sample says is still going on, or 0.
struct unspool_error *waits_take_timed(struct waits *waits, struct watched_thread *thread,
				       const struct event *event, uint64_t since) MUST_CHECK;
// Reads that from a sample as the input gave it.
uint64_t timed_wait_open_since(const struct waits *waits, const struct sample *sample);
// This is for the event of `perf record --off-cpu`.
struct unspool_error *waits_take_perfs(struct waits *waits, struct watched_thread *thread,
				       const struct event *event) MUST_CHECK;

// segments.c

// Follows a tick of a live recording that has been passed on, in case it has ended a segment.
struct unspool_error *waits_begin_segment(struct waits *waits, uint64_t tick) MUST_CHECK;
// The rest is for reading. This suspends all open waits.
struct unspool_error *waits_end_segment(struct waits *waits) MUST_CHECK;
// Makes the open wait, as far as `time`, the thread's earlier one.
struct unspool_error *waits_suspend(struct waits *waits, struct watched_thread *thread,
				    uint64_t time) MUST_CHECK;
// Adds the earlier wait to this one, if this goes on where that one ends.
void waits_join_earlier(struct watched_thread *thread, struct wait *wait);
// Passes on the earlier wait by itself, if there is one.
struct unspool_error *waits_add_earlier(struct waits *waits, struct watched_thread *thread)
	MUST_CHECK;

// wakers.c

// Does nothing unless the sample tells of a wake-up.
struct unspool_error *waits_take_wakeup(struct waits *waits, const struct event *event) MUST_CHECK;
void waits_free_wakers(struct waits *waits);
