// The C allocator's functions. Each passes its call on to the next of its name, which is libc's or
// that of an allocator such as jemalloc. reallocarray(), strdup() and the like come through these.
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>

#include "preload.h"

#pragma weak dladdr1

static void first_free(void *block);

// A thread's first allocation goes the slow way, which looks these up.
void *(*next_malloc)(size_t size);
static void *(*next_calloc)(size_t count, size_t size);
static void *(*next_realloc)(void *block, size_t size);
void (*next_free)(void *block) = first_free;
static int (*next_posix_memalign)(void **block, size_t alignment, size_t size);
static void *(*next_aligned_alloc)(size_t alignment, size_t size);
static void *(*next_memalign)(size_t alignment, size_t size);
static void *(*next_valloc)(size_t size);
static void *(*next_pvalloc)(size_t size);

#define LOOK_UP(name) (next_##name = dlsym(RTLD_NEXT, #name))

// Returns false inside dlsym(). Before glibc 2.34 that allocates, and copes with getting nothing.
static bool find_allocator(void)
{
	static __thread bool is_looking;
	static atomic_bool is_found;
	if (likely(atomic_load_explicit(&is_found, memory_order_acquire)))
		return true;
	if (is_looking)
		return false;
	is_looking = true;
	atomic_signal_fence(memory_order_seq_cst); // libc claims that dlsym() never calls back.
	LOOK_UP(malloc);
	LOOK_UP(calloc);
	LOOK_UP(realloc);
	LOOK_UP(free);
	LOOK_UP(posix_memalign);
	LOOK_UP(aligned_alloc);
	LOOK_UP(memalign);
	LOOK_UP(valloc);
	LOOK_UP(pvalloc);
	is_found = true;
	return true;
}

static void first_free(void *block)
{
	if (find_allocator())
		next_free(block);
}

// A program that is not position-independent may stand in for a function whose address it takes.
bool is_replaced(const char *name)
{
	Dl_info first, ours;
	const ElfW(Sym) *symbol = NULL;
	return dladdr1 &&
	       dladdr1(dlsym(RTLD_DEFAULT, name), &first, (void **)&symbol, RTLD_DL_SYMENT) &&
	       dladdr((void *)first_free, &ours) && first.dli_fbase != ours.dli_fbase && symbol &&
	       symbol->st_shndx != SHN_UNDEF;
}

void *allocate_slowly(size_t size, struct heap_caller caller)
{
	return find_allocator() ? note_allocation(next_malloc(size), size, caller) : NULL;
}

EXPORTED void *malloc(size_t size)
{
	watch_for_linker(__builtin_return_address(0));
	return passes_unsampled(size) ? next_malloc(size) : allocate_slowly(size, CALLER);
}

EXPORTED void free(void *block)
{
	if (unlikely(may_be_sampled(block)))
		note_free(block);
	next_free(block);
}

// These are the bodies of all other functions that return a new block.
#define ALLOCATE(size, call)                                          \
	(passes_unsampled(size) ? (call)                              \
	 : find_allocator()	? note_allocation(call, size, CALLER) \
				: NULL)

// If the product overflows, the call fails and is not reported.
EXPORTED void *calloc(size_t count, size_t size)
{
	watch_for_linker(__builtin_return_address(0));
	return ALLOCATE(count * size, next_calloc(count, size));
}

static inline void *resize(void *block, size_t size)
{
	return unlikely(may_be_sampled(block)) && block ? resize_sampled(next_realloc, block, size)
							: next_realloc(block, size);
}

// glibc's passes a null pointer on to its malloc() directly, so nothing is counted twice.
EXPORTED void *realloc(void *block, size_t size)
{
	return ALLOCATE(size, resize(block, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return ALLOCATE(size, next_aligned_alloc(alignment, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return ALLOCATE(size, next_memalign(alignment, size));
}

EXPORTED void *valloc(size_t size)
{
	return ALLOCATE(size, next_valloc(size));
}

EXPORTED void *pvalloc(size_t size)
{
	return ALLOCATE(size, next_pvalloc(size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	if (passes_unsampled(size))
		return next_posix_memalign(block, alignment, size);
	int failure = find_allocator() ? next_posix_memalign(block, alignment, size) : ENOMEM;
	note_allocation(failure ? NULL : *block, size, CALLER);
	return failure;
}
