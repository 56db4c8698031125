// The memory that the recorder shares with every process that has the preloaded library.
//
// There is one ring for all of them, and one lock for its writers. That puts all records in one
// order, so a block's free always comes before the next allocation at its address. The lock is
// robust and a record counts only once `head` has passed it, so a writer may be killed at any time.
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

// Its value is the ring's token in hexadecimal, and then the path by which to open the ring.
#define HEAP_VARIABLE "UNSPOOL_HEAP"
#define HEAP_RING_VERSION 1
#define HEAP_RING_SIZE (8 << 20)
#define HEAP_MAX_PAYLOAD (1 << 16)

enum heap_record_kind {
	HEAP_RECORD_PADDING, // It fills the end of the ring, and has only a kind and a size.
	HEAP_RECORD_EXEC,    // These two have a name for a payload.
	HEAP_RECORD_NAME,
	HEAP_RECORD_FORK,
	HEAP_RECORD_MAP,	// Its payload is a line of /proc/self/maps.
	HEAP_RECORD_ALLOCATION, // Its payload is the stack.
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

struct heap_record {
	uint32_t kind;
	uint32_t size; // This includes the payload. The next record starts at a multiple of 8.
	int32_t pid, tid;
	uint64_t time;
	uint64_t address; // This is the block, or the parent's pid for a fork.
	uint64_t weight;  // The block stands for this many bytes.
	uint64_t count;	  // It stands for this many allocations.
	struct heap_caller caller;
	char payload[];
};

// Why the writers have stopped. Once they do, the programs run on as if there were no library.
enum heap_ring_state {
	HEAP_RING_OPEN,
	HEAP_RING_CLOSED,
	HEAP_RING_STALLED,
	HEAP_RING_NO_MEMORY,
};

struct heap_ring {
	// The recorder sets these before any program starts.
	uint64_t version, token;
	uint64_t sampling_bytes, stack_size;
	pthread_mutex_t recorder_lives; // It is robust, and the recorder holds it.

	_Atomic uint32_t state;
	_Alignas(64) pthread_mutex_t lock;
	_Atomic uint64_t head;
	_Alignas(64) _Atomic uint64_t tail;
	_Alignas(64) uint8_t bytes[HEAP_RING_SIZE];
};
