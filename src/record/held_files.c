#include "record/held_files.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/file.h"

#define LARGEST_VDSO MIB

void hash_set_free(struct hash_set *set)
{
	vec_free(&set->hashes);
	table_free(&set->table);
}

static bool contains(const struct hash_set *set, uint64_t hash)
{
	table_for_each_match(index, &set->table, hash)
		if (set->hashes.at[index] == hash)
			return true;
	return false;
}

// A build id is checked when the file is read. -1 if it is not there, or is another.
PRINTF_LIKE(2, 3) static int open_if_same(const struct map *map, const char *format, ...)
{
	CLEANUP(text_free) struct text path = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&path, format, arguments);
	va_end(arguments);
	struct stat status;
	int fd;
	if (!text_string(&path) || file_open_regular(path.at, &fd) != 0)
		return -1;
	if (map->identity->build_id.size ||
	    (fstat(fd, &status) == 0 && status.st_ino == map->identity->inode))
		return fd;
	close(fd);
	return -1;
}

bool is_32_bit_vdso(const struct map *map)
{
	return starts_with(map->path, "[vdso") && map->start <= UINT32_MAX &&
	       arch_32_bit(arch_of_host()) != arch_of_host();
}

// It is in no file, and unlike the usual one it is not in our own memory either.
static int copy_vdso(int32_t pid, const struct map *map)
{
	AUTO_FREE char *path = memory_format("/proc/%" PRId32 "/mem", pid);
	AUTO_FREE void *bytes = path && map->size <= LARGEST_VDSO ? memory_alloc(map->size) : NULL;
	CLEANUP(file_close) int memory = -1;
	if (!bytes || file_open_regular(path, &memory) != 0 ||
	    pread(memory, bytes, map->size, (off_t)map->start) != (ssize_t)map->size)
		return -1;
	int copy = memfd_create("unspool", MFD_CLOEXEC);
	if (copy < 0 || file_write_all(copy, bytes, map->size) == 0)
		return copy;
	close(copy);
	return -1;
}

int open_mapped_file(int32_t pid, const struct map *map)
{
	if (is_32_bit_vdso(map))
		return copy_vdso(pid, map);
	if (map->path[0] != '/' || (!map->identity->inode && !map->identity->build_id.size))
		return -1;
	// The first takes privileges, and all but the last a process that still lives.
	int fd = open_if_same(map, "/proc/%" PRId32 "/map_files/%" PRIx64 "-%" PRIx64, pid,
			      map->start, map->start + map->size);
	if (fd < 0)
		fd = open_if_same(map, "/proc/%" PRId32 "/root%s", pid, map->path);
	if (fd < 0)
		fd = open_if_same(map, "/proc/%" PRId32 "/exe", pid);
	return fd < 0 ? open_if_same(map, "%s", map->path) : fd;
}

// A file with no build id is opened each time, since only the file shows that it was written over.
int hold_file(struct hash_set *held, int32_t pid, const struct map *map)
{
	const struct build_id *id = &map->identity->build_id;
	uint64_t hash = hash_mix(hash_bytes(id, sizeof *id), hash_string(map->path));
	if (contains(held, hash))
		return -1;
	int fd = open_mapped_file(pid, map);
	if (fd >= 0 && id->size)
		(void)table_push(&held->table, hash, &held->hashes, hash);
	return fd;
}
