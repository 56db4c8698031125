// Large tables are probed at random, and on small pages most probes miss the TLB too. Huge pages
// save a tenth of a run. This is a choice for the whole process, so the library cannot make it.
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/cli.h"

// Address space only: a page is not there until it is used.
#define HUGE_PAGED_BYTES (64 << 20)
// A short run stays below this, and is spared the clearing of a huge page.
#define SMALL_PAGED_BYTES (1 << 20)
// Larger blocks get mappings of their own, which grow without a copy.
#define LARGEST_HEAP_BLOCK (8 << 20)
// In a small heap, this still lets the recorder use the memory of its queue again.
#define LARGEST_SMALL_HEAP_BLOCK (1280 << 10)

static bool is_unlimited(int resource)
{
	struct rlimit limit;
	return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

void prefer_huge_pages(void)
{
#ifdef M_TOP_PAD // glibc
	if (!is_unlimited(RLIMIT_AS) || !is_unlimited(RLIMIT_DATA))
		return;
	mallopt(M_ARENA_MAX, 1); // Workers' own heaps would have small pages. They seldom allocate.
	mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
	mallopt(M_TOP_PAD, HUGE_PAGED_BYTES);
	uintptr_t start = ((uintptr_t)sbrk(0) + SMALL_PAGED_BYTES) & -(uintptr_t)getpagesize();
	void *volatile block = malloc(SMALL_PAGED_BYTES); // makes the heap grow
	free(block);
	uintptr_t end = (uintptr_t)sbrk(0);
	if (end > start)
		madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
}

// A table that grows within the heap leaves a hole of its old size, which is never given back.
void prefer_small_heap(void)
{
#ifdef M_TOP_PAD // glibc
	mallopt(M_MMAP_THRESHOLD, LARGEST_SMALL_HEAP_BLOCK);
	mallopt(M_TRIM_THRESHOLD, 4 * LARGEST_SMALL_HEAP_BLOCK);
#endif
}
