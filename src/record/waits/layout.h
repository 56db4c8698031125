// What the programs that time waits and the recorder agree on. Both compilers read this file.
#pragma once

#include "record/bpf/layout.h"

enum wait_part {
	PART_BLOCKED,
	PART_RUNNABLE,
	PART_COUNT,
};

// A wait is sent as a `struct stack_sample` that has these in `event_id`, and its length in
// `period`. Its `ip` is the time at which it ended, or for a waker the thread that is woken.
enum wait_record {
	RECORD_IS_BLOCKED = PART_BLOCKED,
	RECORD_IS_RUNNABLE = PART_RUNNABLE,
	RECORD_IS_WAKER,
	RECORD_KIND = 3,
	RECORD_LACKS_USER_SIDE = 1 << 2,
	RECORD_IS_32_BIT = 1 << 3,
	RECORD_STACK_FULL = 1 << 4,
	RECORD_UNSAMPLED = 1 << 5, // It is what is left over of a thread's time, with no stack.
};

#define WAIT_RECORD_MARK (1ULL << 63) // No perf event has such an id.
// In a waker's `ip`, this says that the waker is not recorded. The ids are then the woken thread's.
#define WAKER_IS_OUTSIDER (1ULL << 32)

// What a look at all threads tells of one.
struct waiting_thread {
	__u64 since;		     // It has waited since then. This is 0 if that is no news.
	__u64 unsampled[PART_COUNT]; // Only the last look gives these.
	__u32 pid, tid;
	__u32 record;	  // This is an `enum wait_record`.
	__s32 chain_size; // This is in bytes, or is minus an errno value.
	__u64 registers[REGISTER_COUNT];
	__u64 chain[MAX_KERNEL_CHAIN];
};
