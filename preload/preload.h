// The library that `unspool record --heap` preloads into a program:
//
//	malloc.c	stands in front of the C allocator, and operators.c of C++'s
//	sample.c	chooses allocations, and stack.c takes their stacks
//	blocks.c	remembers the chosen ones, so that only their frees are reported
//	process.c	tells the recorder of the process, its threads and its code
//	ring.c		the memory that is shared with the recorder
//
// It has to load even into a child that is linked with musl, where it stays idle. So it refers
// weakly to all that only glibc has.
//
// It runs inside malloc() of any program. So it allocates nothing, keeps no descriptor, starts no
// thread, leaves errno alone, and makes system calls directly where libc's are cancellation points.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "record/heap/ring.h"

#define EXPORTED __attribute__((visibility("default")))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

extern void *__libc_stack_end __attribute__((weak));
// This is what pthread_atfork() calls.
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
		      void *library) __attribute__((weak));

#pragma GCC visibility push(hidden)

// strtoull() has a symbol of its own in new versions of glibc. This leaves `*text` after the
// digits.
static inline uint64_t take_hex(const char **text)
{
	uint64_t value = 0;
	for (char digit;
	     ((digit = **text) >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f'); ++*text)
		value = value << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
	return value;
}

// The function that this is used in gets a frame, whose first word is its caller's frame pointer.
#define CALLER                                                         \
	((struct heap_caller){ (uintptr_t)__builtin_return_address(0), \
			       (uintptr_t)__builtin_dwarf_cfa(),       \
			       *(uintptr_t *)__builtin_frame_address(0) })

struct thread_state {
	uint64_t countdown; // An allocation of this many bytes or more goes the slow way.
	uint64_t slow_calls;
	uint64_t random;   // This is 0 until the first countdown is drawn.
	bool is_busy;	   // The thread is inside this library, whose own calls do not count.
	int32_t pid, tid;  // A fork shows in `pid` no longer being the process's.
	uint64_t named_at; // `name` was last checked then.
	char name[16];
	uintptr_t readable_from, readable_to; // So much of its stack is known to be mapped.
};

extern __thread struct thread_state self;

#define MAX_PAGE_SIZE (64 << 10)
#define FILTER_BITS 16

// The kernel zeroes this in the child of any fork, whose inherited blocks are its parent's. Only
// the holder of the ring's lock changes it.
struct process_state {
	// This counts the sampled blocks by a hash of their address. At its largest, a count stays.
	_Alignas(MAX_PAGE_SIZE) _Atomic uint8_t filter[1 << FILTER_BITS];
	struct block *blocks;
	size_t block_count, block_capacity;
	uint64_t code_version;
	int32_t pid; // This is 0 until the recorder has been told of the process.
};

extern struct process_state process;

static inline uint64_t hash_of_address(uintptr_t address)
{
	return address * UINT64_C(0x9e3779b97f4a7c15);
}

static inline _Atomic uint8_t *filter_of(uintptr_t address)
{
	return &process.filter[hash_of_address(address) >> (64 - FILTER_BITS)];
}

static inline bool may_be_sampled(const void *block)
{
	return atomic_load_explicit(filter_of((uintptr_t)block), memory_order_relaxed);
}

// Counts an allocation's bytes. If it returns false, note_allocation() has to follow.
static inline bool passes_unsampled(size_t size)
{
	if (unlikely(size >= self.countdown))
		return false;
	self.countdown -= size;
	return true;
}

// malloc.c

// Whether the program has a function of its own that comes before ours.
bool is_replaced(const char *name);
// This is malloc(), for another caller than its own.
void *allocate_slowly(size_t size, struct heap_caller caller);
extern void *(*next_malloc)(size_t size);
extern void (*next_free)(void *block);

// sample.c

// Returns `block`, which may be NULL.
void *note_allocation(void *block, size_t size, struct heap_caller caller);
void note_free(void *block);
// Calls `resize`, and reports the old block as freed if it was.
void *resize_sampled(void *(*resize)(void *, size_t), void *block, size_t size);

// stack.c

// Fills in an allocation's kind and payload, and returns the size of that.
size_t take_stack(struct heap_record *record, struct heap_caller caller);

// blocks.c, all but the first with the ring locked

void blocks_prefetch(uintptr_t address);
// Returns false if memory ran out.
bool blocks_add(uintptr_t address, uint64_t weight);
// Returns false if there is no such block.
bool blocks_take(uintptr_t address, uint64_t *weight);

// process.c

// The dynamic linker allocates whenever it loads code, and nothing else tells us of that without
// taking the linker's lock.
extern uintptr_t linker_start, linker_size;
extern atomic_bool has_linker_run;

static inline void watch_for_linker(const void *return_address)
{
	if (unlikely((uintptr_t)return_address - linker_start < linker_size))
		atomic_store_explicit(&has_linker_run, true, memory_order_relaxed);
}

void process_start(void);
// These two need the ring locked. The second is all that an allocation's record depends on.
void tell_of_thread(void);
void tell_of_code(uintptr_t ip);

// ring.c

extern struct heap_ring *ring; // This is NULL if there is no recorder.

void ring_open(void);
// These return false if the recording has ended.
bool ring_is_open(void);
bool ring_lock(void);
void ring_unlock(void);
void ring_give_up(enum heap_ring_state reason);
// All records that are written under one hold of the lock have this time.
uint64_t ring_time(void);
// Starts a record with room for a payload. Returns NULL if the recording has ended.
struct heap_record *ring_reserve(enum heap_record_kind kind, size_t payload_size);
void ring_commit(struct heap_record *record, size_t payload_size);
void ring_write_text(enum heap_record_kind kind, const char *text);

#pragma GCC visibility pop
