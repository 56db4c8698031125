#include "record/bpf/python.h"

#include "binary/cpython.h"
#include "binary/live_process.h"
#include "record/held_files.h"

void watch_if_python(const struct loaded_program *program, int32_t pid, const struct map *map)
{
	if (!cpython_may_be_at(map->path))
		return;
	CLEANUP(file_close) int fd = open_mapped_file(pid, map);
	AUTO_FREE char *path = fd < 0 ? NULL : memory_format("/proc/self/fd/%d", fd);
	int failure;
	struct elf *elf = path ? elf_open(path, &failure) : NULL;
	if (!elf)
		return;
	struct cpython cpython = cpython_identify(elf);
	uint64_t bias;
	if (cpython.kind == CPYTHON_READABLE &&
	    elf_find_bias(elf, map->start, map->start + map->size, map->offset, &bias)) {
		cpython.layout.runtime += bias;
		program_watch_python(program, pid, &cpython.layout);
	}
	elf_close(elf);
}

void watch_if_running_python(const struct loaded_program *program, int32_t pid)
{
	CLEANUP(live_process_free) struct live_process process = { .pid = pid };
	live_process_update(&process);
	vec_for_each(listed, &process.maps) {
		struct file_identity identity = { .device = listed->device,
						  .inode = listed->inode };
		struct map map = { .start = listed->start,
				   .size = listed->end - listed->start,
				   .offset = listed->offset,
				   .path = listed->path,
				   .identity = &identity };
		if (listed->is_code)
			watch_if_python(program, pid, &map);
	}
}
