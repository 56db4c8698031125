// All of this runs in a signal handler, so it takes no lock and allocates nothing.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include "base/file.h"
#include "base/lines.h"

struct own_mapping {
	uint64_t start, end;
	struct bytes mode, path;
};

static struct own_mapping parse_mapping(struct cursor line)
{
	struct own_mapping mapping = { .start = take_hex(&line) };
	cursor_skip(&line, 1);
	mapping.end = take_hex(&line);
	mapping.mode = take_word(&line);
	for (int field = 0; field < 3; field++) // offset, device, inode
		take_word(&line);
	mapping.path = cursor_rest(&line);
	return mapping;
}

// The result points into `line`. It is zeroed if nothing is mapped there.
static struct own_mapping find_mapping(uintptr_t address, uint8_t *line, size_t room)
{
	CLEANUP(file_close) int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
	uint8_t piece[1024];
	size_t length = 0;
	for (ssize_t size; fd >= 0 && (size = read(fd, piece, sizeof piece)) > 0;) {
		for (const uint8_t *at = piece; at < piece + size; at++) {
			if (*at != '\n') {
				line[length] = *at;
				length += length + 1 < room;
				continue;
			}
			struct own_mapping mapping = parse_mapping((struct cursor){ line, length });
			if (mapping.start <= address && address < mapping.end)
				return mapping;
			length = 0;
		}
	}
	return (struct own_mapping){ 0 };
}

int unspool_survive_bus_error(const void *address, char *path, size_t path_size)
{
	int saved_errno = errno;
	uint8_t line[PATH_MAX];
	struct own_mapping mapping = find_mapping((uintptr_t)address, line, sizeof line);
	uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();
	bool is_mended = bytes_start_with(mapping.mode, "r--p", 4) &&
			 mmap((void *)page, mapping.end - page, PROT_READ,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
	if (is_mended && path_size) {
		size_t length = MIN(mapping.path.size, path_size - 1);
		memcpy(path, mapping.path.at, length);
		path[length] = '\0';
	}
	errno = saved_errno;
	return is_mended;
}
