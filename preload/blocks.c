// The sampled blocks that are still in use: a hash table with linear probing.
#include <sys/mman.h>

#include "preload.h"

#define MIN_CAPACITY 4096

struct block {
	uintptr_t address; // This is 0 in a free slot.
	uint64_t weight;
};

struct process_state process;

static size_t home_among(size_t capacity, uintptr_t address)
{
	return hash_of_address(address) >> (64 - __builtin_ctzll(capacity));
}

static size_t home_of(uintptr_t address)
{
	return home_among(process.block_capacity, address);
}

static size_t next_slot(size_t slot)
{
	return (slot + 1) & (process.block_capacity - 1);
}

// Returns the slot that has the address, or else the free one that it belongs in.
static struct block *slot_of(uintptr_t address)
{
	size_t slot = home_of(address);
	while (process.blocks[slot].address && process.blocks[slot].address != address)
		slot = next_slot(slot);
	return &process.blocks[slot];
}

// Without the lock the table may be moving, but a prefetch cannot fault.
void blocks_prefetch(uintptr_t address)
{
	__builtin_prefetch(filter_of(address));
	size_t capacity = __atomic_load_n(&process.block_capacity, __ATOMIC_RELAXED);
	if (capacity)
		__builtin_prefetch(__atomic_load_n(&process.blocks, __ATOMIC_RELAXED) +
				   home_among(capacity, address));
}

static bool grow(void)
{
	struct block *old = process.blocks;
	size_t old_capacity = process.block_capacity;
	size_t capacity = old ? 2 * old_capacity : MIN_CAPACITY;
	struct block *blocks = mmap(NULL, capacity * sizeof *blocks, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (blocks == MAP_FAILED)
		return false;
	madvise(blocks, capacity * sizeof *blocks, MADV_DONTFORK);
	madvise(blocks, capacity * sizeof *blocks, MADV_HUGEPAGE);
	process.blocks = blocks;
	process.block_capacity = capacity;
	if (!old)
		return true;
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].address)
			*slot_of(old[i].address) = old[i];
	munmap(old, old_capacity * sizeof *old);
	return true;
}

static void count_in_filter(uintptr_t address, int change)
{
	uint8_t count = atomic_load_explicit(filter_of(address), memory_order_relaxed);
	if (count != UINT8_MAX)
		atomic_store_explicit(filter_of(address), count + change, memory_order_relaxed);
}

bool blocks_add(uintptr_t address, uint64_t weight)
{
	if (process.block_count >= process.block_capacity / 2 && !grow())
		return false;
	*slot_of(address) = (struct block){ address, weight };
	process.block_count++;
	count_in_filter(address, 1);
	return true;
}

bool blocks_take(uintptr_t address, uint64_t *weight)
{
	struct block *found = process.blocks ? slot_of(address) : NULL;
	if (!found || !found->address)
		return false;
	*weight = found->weight;
	process.block_count--;
	count_in_filter(address, -1);
	// Later blocks move up into the hole, unless that would put them before their home.
	size_t hole = found - process.blocks, mask = process.block_capacity - 1;
	for (size_t slot = next_slot(hole); process.blocks[slot].address; slot = next_slot(slot)) {
		size_t home = home_of(process.blocks[slot].address);
		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			process.blocks[hole] = process.blocks[slot];
			hole = slot;
		}
	}
	process.blocks[hole].address = 0;
	return true;
}
