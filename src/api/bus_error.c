// All of this runs in a signal handler, so it takes no lock and allocates nothing.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/own_mappings.h"

struct maps_line {
	uint64_t start, end;
	struct bytes path;
};

static struct maps_line parse_mapping(struct cursor line)
{
	struct maps_line mapping = { .start = take_hex(&line) };
	cursor_skip(&line, 1);
	mapping.end = take_hex(&line);
	for (int field = 0; field < 4; field++) // mode, offset, device, inode
		take_word(&line);
	mapping.path = cursor_rest(&line);
	return mapping;
}

// The result points into `line`. It is zeroed if nothing is mapped there.
static struct maps_line find_mapping(uintptr_t address, uint8_t *line, size_t room)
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
			struct maps_line mapping = parse_mapping((struct cursor){ line, length });
			if (mapping.start <= address && address < mapping.end)
				return mapping;
			length = 0;
		}
	}
	return (struct maps_line){ 0 };
}

int unspool_survive_bus_error(const void *address, char *path, size_t path_size)
{
	uintptr_t end = own_mapping_end((uintptr_t)address);
	if (!end)
		return false;
	int saved_errno = errno;
	uint8_t line[PATH_MAX];
	struct maps_line mapping = find_mapping((uintptr_t)address, line, sizeof line);
	uintptr_t page = (uintptr_t)address & -(uintptr_t)getpagesize();
	bool is_mended = mmap((void *)page, end - page, PROT_READ,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
	if (is_mended && path_size) {
		size_t length = MIN(mapping.path.size, path_size - 1);
		if (length)
			memcpy(path, mapping.path.at, length);
		path[length] = '\0';
	}
	errno = saved_errno;
	return is_mended;
}
