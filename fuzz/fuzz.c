#include "fuzz.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

const char *fuzz_file(const uint8_t *data, size_t size)
{
	static char path[32];
	static int fd = -1;
	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	}
	if (ftruncate(fd, size) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return path;
}

FILE *fuzz_sink(void)
{
	static FILE *sink;
	return sink ? sink : (sink = fopen("/dev/null", "we"));
}

void fuzz_show(const char *string)
{
	fputs(string ? string : "", fuzz_sink());
}

bool fuzz_went_well(struct unspool_error *error)
{
	if (error && !*unspool_error_message(error))
		abort();
	unspool_error_free(error);
	return !error;
}

// The linker puts these in place of the real ones, so that a mapped file is a block on the heap,
// where the sanitizer sees a read past its end.
void *__wrap_mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset);
int __wrap_munmap(void *at, size_t size);
int __wrap_madvise(void *at, size_t size, int advice);

#pragma GCC diagnostic ignored "-Wunused-parameter"

void *__wrap_mmap64(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *block = fd < 0 ? calloc(1, size) : malloc(size);
	if (block && fd >= 0 && pread(fd, block, size, offset) != (ssize_t)size)
		abort();
	return block ? block : MAP_FAILED;
}

int __wrap_munmap(void *at, size_t size)
{
	free(at);
	return 0;
}

int __wrap_madvise(void *at, size_t size, int advice)
{
	return 0;
}
