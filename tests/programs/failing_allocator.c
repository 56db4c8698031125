// For LD_PRELOAD: fails allocation number $FAIL_AT, and no other. With 0 it fails none, and says at
// exit how many there were.
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*): glibc's own names for its allocator
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
// NOLINTEND(*-reserved-identifier,cert-dcl*)

static atomic_long calls;
static long fail_at = -1; // other libraries may allocate before we have read it

__attribute__((constructor)) static void start(void)
{
	const char *number = getenv("FAIL_AT");
	fail_at = number ? strtol(number, NULL, 10) : 0;
	calls = 0;
}

__attribute__((destructor)) static void finish(void)
{
	if (!fail_at)
		fprintf(stderr, "%ld\n", (long)calls);
}

static bool fails(void)
{
	if (++calls != fail_at)
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
	return fails() ? NULL : __libc_realloc(block, size);
}
