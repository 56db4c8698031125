#include "base/memory.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SMALLEST_ON_HUGE_PAGES (4 * MIB)

static _Thread_local int exhaustion;
static _Thread_local _Atomic int *shared_exhaustion;
static _Thread_local uint64_t largest_growth;

void memory_note_failure(void)
{
	memory_note_if_exhausted(ENOMEM);
}

int memory_note_if_exhausted(int number)
{
	if (number != ENOMEM && number != EMFILE && number != ENFILE)
		return number;
	if (shared_exhaustion)
		*shared_exhaustion = number;
	return exhaustion = number;
}

void memory_share_failures(_Atomic int *shared)
{
	shared_exhaustion = shared;
}

int memory_failure(void)
{
	return exhaustion;
}

int memory_take_failure(void)
{
	int number = exhaustion;
	exhaustion = 0;
	return number;
}

static void *noted(void *block)
{
	if (!block)
		memory_note_failure();
	return block;
}

// A huge page costs a fifteenth of the small ones that it stands for, and spares the TLB. The
// advice takes in the block's first and last pages, or its mapping could no longer grow in one
// piece.
static void *on_huge_pages(void *block, size_t size)
{
	if (block && size >= SMALLEST_ON_HUGE_PAGES) {
		size_t into_page = (uintptr_t)block & (getpagesize() - 1);
		madvise((char *)block - into_page, into_page + malloc_usable_size(block),
			MADV_HUGEPAGE);
	}
	return noted(block);
}

void *memory_alloc(size_t size)
{
	return on_huge_pages(malloc(MAX(size, 1)), size);
}

void *memory_array(size_t count, size_t item_size)
{
	return on_huge_pages(calloc(MAX(count, 1), item_size), count * item_size);
}

void memory_limit_growth(uint64_t size)
{
	largest_growth = size;
}

void *memory_resize(void *block, size_t count, size_t item_size)
{
	if (largest_growth && count > largest_growth / item_size) {
		exhaustion = EFBIG;
		return NULL;
	}
	return on_huge_pages(reallocarray(block, MAX(count, 1), item_size), count * item_size);
}

char *memory_copy_string(const char *string)
{
	return noted(strdup(string));
}

char *memory_format(const char *format, ...)
{
	char *string;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&string, format, arguments);
	va_end(arguments);
	return noted(length < 0 ? NULL : string);
}

void memory_give_back(void)
{
#ifdef __GLIBC__ // By itself, it gives back only the end of a heap.
	malloc_trim(0);
#endif
}
