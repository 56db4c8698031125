#include "os/process_memory.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/file.h"

int process_memory_open(int32_t pid, int *fd)
{
	AUTO_FREE char *path = memory_format("/proc/%" PRId32 "/mem", pid);
	return path ? file_open_regular(path, fd) : ENOMEM;
}

bool process_memory_read(int fd, uint64_t address, void *to, size_t size)
{
	return address <= INT64_MAX && pread(fd, to, size, (off_t)address) == (ssize_t)size;
}
