#include "record/bpf/ring.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

// Each record has a header, which starts with its size and these flags.
#define HEADER_SIZE 8
#define IS_BEING_WRITTEN (UINT32_C(1) << 31)
#define IS_DISCARDED (UINT32_C(1) << 30)

// The kernel offers the data twice in a row. We map it once, so that it counts as our memory once.
bool bpf_ring_map(struct bpf_ring *ring, int fd, size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE);
	void *consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	void *produced = mmap(NULL, page + size, PROT_READ, MAP_SHARED, fd, (off_t)page);
	*ring = (struct bpf_ring){ consumed == MAP_FAILED ? NULL : consumed,
				   produced == MAP_FAILED ? NULL : produced, .size = size };
	if (!ring->consumed || !ring->produced)
		return false;
	ring->data = (const uint8_t *)produced + page;
	return true;
}

void bpf_ring_unmap(struct bpf_ring *ring)
{
	size_t page = sysconf(_SC_PAGESIZE);
	if (ring->consumed)
		munmap(ring->consumed, page);
	if (ring->produced)
		munmap((void *)ring->produced, page + ring->size);
}

// A record that another CPU is still writing is waited for, since a finished one may be behind it.
// The program cannot be preempted, so that takes microseconds.
bool bpf_ring_peek(struct bpf_ring *ring, uint64_t produced, uint64_t *start, uint64_t *end)
{
	while (ring->listed < produced) {
		const void *at = ring->data + (ring->listed & (ring->size - 1));
		uint32_t header = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
		if (header & IS_BEING_WRITTEN) {
			sched_yield();
			continue;
		}
		*start = ring->listed + HEADER_SIZE;
		*end = *start + align_up(header & ~IS_DISCARDED, 8);
		if (!(header & IS_DISCARDED))
			return true;
		ring->listed = *end;
	}
	return false;
}

void bpf_ring_copy(const struct bpf_ring *ring, uint64_t position, void *to, size_t size)
{
	size_t start = position & (ring->size - 1), first = MIN(size, ring->size - start);
	memcpy(to, ring->data + start, first);
	memcpy((uint8_t *)to + first, ring->data, size - first);
}
