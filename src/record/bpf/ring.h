// The ring that the program sends its samples through. All CPUs share it. libbpf's reader of such a
// ring gives back each record's room at once, but we sort the records before we copy them.
#pragma once

#include "record/sampler.h"

struct bpf_ring {
	uint64_t *consumed;	  // This is NULL unless it is mapped.
	const uint64_t *produced; // So is this. The data follows on the next page.
	const uint8_t *data;
	size_t size;	 // This is a power of two.
	uint64_t listed; // The records before this position have been listed.
};

// Returns false if the kernel refuses. Unmap the ring either way.
bool bpf_ring_map(struct bpf_ring *ring, int fd, size_t size) MUST_CHECK;
void bpf_ring_unmap(struct bpf_ring *ring);
// Finds where the next record to be listed starts and ends. Returns false if there is none before
// `produced`, which bpf_ring_produced() gave.
bool bpf_ring_peek(struct bpf_ring *ring, uint64_t produced, uint64_t *start, uint64_t *end);
void bpf_ring_copy(const struct bpf_ring *ring, uint64_t position, void *to, size_t size);

static inline uint64_t bpf_ring_produced(const struct bpf_ring *ring)
{
	return __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
}

// Gives the kernel back the room of listed records.
static inline void bpf_ring_release(struct bpf_ring *ring)
{
	__atomic_store_n(ring->consumed, ring->listed, __ATOMIC_RELEASE);
}
