// The memory that the recorder shares with every process that has the preloaded library.
//
// There is one ring for all of them, and one lock for its writers. That puts all records in one
// order, so a block's free always comes before the next allocation at its address. The lock is
// robust and a record counts only once `head` has passed it, so a writer may be killed at any time.
//
// The other way, the recorder shares the steps that it has learned, by which programs walk stacks.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "model/steps.h"

// Its value is the ring's token in hexadecimal, and then the path by which to open the ring.
#define HEAP_VARIABLE "UNSPOOL_HEAP"
#define HEAP_RING_VERSION 2
#define HEAP_RING_SIZE (8 << 20)
#define HEAP_MAX_DUMP (1 << 16)
#define HEAP_STEP_SET_BITS 14
#define HEAP_STEP_WAYS 4

enum heap_record_kind {
	HEAP_RECORD_PADDING, // It fills the end of the ring, and has only a kind and a size.
	HEAP_RECORD_EXEC,    // These two have a name for a payload.
	HEAP_RECORD_NAME,
	HEAP_RECORD_FORK,
	HEAP_RECORD_MAP,    // Its payload is a line of /proc/self/maps.
	HEAP_RECORD_DUMPED, // It is an allocation, with a `struct heap_dump`.
	HEAP_RECORD_WALKED, // It is an allocation, with a whole chain.
	HEAP_RECORD_FREE,
	HEAP_RECORD_OWN_MALLOC, // The program, whose name is the payload, never calls the library.
	// The recorder makes up the rest.
	HEAP_RECORD_EXIT,
	HEAP_RECORD_LIVE, // Its weight is the bytes in use by all processes.
};

// These are the registers of the allocator's caller, as they were at the call.
struct heap_caller {
	uint64_t ip, sp, fp;
};

struct heap_dump {
	struct heap_caller caller;
	uint64_t code_version; // No other process has it, and it changes with this one's maps.
	uint8_t stack[];
};

struct heap_record {
	uint32_t kind;
	uint32_t size; // This includes the payload. The next record starts at a multiple of 8.
	int32_t pid, tid;
	uint64_t time;
	uint64_t address; // This is the block, or the parent's pid for a fork.
	uint64_t weight;  // The block stands for this many bytes.
	uint64_t count;	  // It stands for this many allocations.
	char payload[];
};

// Why the writers have stopped. Once they do, the programs run on as if there were no library.
enum heap_ring_state {
	HEAP_RING_OPEN,
	HEAP_RING_CLOSED,
	HEAP_RING_STALLED,
	HEAP_RING_NO_MEMORY,
};

// The check is the key, exclusive-or the bits. So a step that is half written fits no key.
struct shared_step {
	_Atomic uint64_t check, bits;
};

struct heap_ring {
	// The recorder sets these before any program starts.
	uint64_t version, token;
	uint64_t sampling_bytes, stack_size;
	pthread_mutex_t recorder_lives; // It is robust, and the recorder holds it.

	_Atomic uint32_t state;
	_Alignas(64) pthread_mutex_t lock;
	_Atomic uint64_t head;
	uint64_t last_code_version;
	_Alignas(64) _Atomic uint64_t tail;
	_Alignas(64) uint8_t bytes[HEAP_RING_SIZE];
	struct shared_step steps[1 << HEAP_STEP_SET_BITS][HEAP_STEP_WAYS];
};

// Within one version of the code, no two steps have the same key.
static inline uint64_t heap_step_key(uint64_t code_version, uint64_t pc, bool is_return)
{
	return ((code_version * 2 + is_return) * UINT64_C(0xbf58476d1ce4e5b9) ^ pc) *
	       UINT64_C(0x9e3779b97f4a7c15);
}

static inline struct shared_step *heap_step_set(struct heap_ring *ring, uint64_t key)
{
	return ring->steps[key >> (64 - HEAP_STEP_SET_BITS)];
}

static inline bool heap_find_step(struct shared_step *set, uint64_t key, struct plain_step *step)
{
	for (int way = 0; way < HEAP_STEP_WAYS; way++) {
		uint64_t bits = atomic_load_explicit(&set[way].bits, memory_order_relaxed);
		if ((atomic_load_explicit(&set[way].check, memory_order_relaxed) ^ bits) == key) {
			memcpy(step, &bits, sizeof bits);
			return true;
		}
	}
	return false;
}
