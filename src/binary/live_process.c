#include "binary/live_process.h"

#include <errno.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/lines.h"
#include "base/sorted.h"
#include "os/proc.h"

// A binary's data is this few maps away from its code at most.
#define MAX_MAPS_TO_CODE 6

// "START-END rwxp OFFSET MAJOR:MINOR INODE PATH"
static bool take_map(struct live_process *process, struct cursor *line, struct live_map *map)
{
	*map = (struct live_map){ .start = take_hex(line) };
	cursor_skip(line, 1);
	map->end = take_hex(line);
	struct bytes access = take_word(line);
	map->is_code = access.size > 2 && access.at[2] == 'x';
	map->offset = take_hex(line);
	unsigned major = take_hex(line);
	cursor_skip(line, 1);
	map->device = makedev(major, take_hex(line));
	map->inode = take_decimal(line);
	uint32_t path = line->failed ? NONE
				     : strings_add_sized(&process->strings, (const char *)line->at,
							 line->left);
	map->path = path == NONE ? NULL : strings_at(&process->strings, path);
	return map->path;
}

static struct live_map *map_at(const struct live_process *process, uint64_t address)
{
	size_t count = vec_count_up_to(&process->maps, address);
	return count && address < process->maps.at[count - 1].end ? &process->maps.at[count - 1]
								  : NULL;
}

static bool is_same_map(const struct live_map *a, const struct live_map *b)
{
	return a->start == b->start && a->end == b->end && a->offset == b->offset &&
	       a->device == b->device && a->inode == b->inode && a->is_code == b->is_code;
}

int live_process_update(struct live_process *process)
{
	CLEANUP(text_free) struct text text = { 0 };
	int failure = proc_read(process->pid, "maps", &text);
	if (failure || !text.size) // a process that has ended has none
		return failure && failure != ENOENT ? failure : ESRCH;
	typeof(process->maps) maps = { 0 };
	struct lines lines = lines_over(text_bytes(&text));
	for (struct cursor line; lines_next(&lines, &line);) {
		struct live_map map;
		if (!take_map(process, &line, &map))
			continue;
		const struct live_map *known = map_at(process, map.start);
		(void)vec_push(&maps, known && is_same_map(known, &map) ? *known : map);
	}
	vec_free(&process->maps);
	process->maps = maps;
	process->has_read_perf_map = false;
	return 0;
}

void live_process_free(struct live_process *process)
{
	vec_free(&process->maps);
	strings_free(&process->strings);
	perf_map_free(&process->perf_map);
}

static struct binary *find_binary(const struct live_process *process, const struct live_map *map)
{
	struct binary *binary = NULL;
	struct wanted_file wanted = {
		.path = map->path,
		.device = map->device,
		.inode = map->inode,
		.pid = process->pid,
		.map_start = map->start,
		.map_size = map->end - map->start,
		.map_offset = map->offset,
		.is_from_this_machine = true,
	};
	// Our own vDSO is the same as that of any other 64-bit process.
	if (same_string(map->path, "[vdso]") && map->start > UINT32_MAX)
		finder_find_vdso(process->finder, &wanted.build_id, true, &binary);
	else if (map->inode && finder_find(process->finder, &wanted, &binary) == FIND_CHANGED)
		finder_note(process->finder,
			    "%s has changed since it was loaded, so it is not used", map->path);
	return binary;
}

static struct binary *binary_of(const struct live_process *process, struct live_map *map)
{
	if (map->is_code && !map->is_looked_up) {
		struct binary *binary = find_binary(process, map);
		const struct elf *elf = binary ? binary_elf(binary) : NULL;
		if (elf && !finder_is_debug_only(elf) &&
		    elf_find_bias(elf, map->start, map->end, map->offset, &map->bias))
			map->binary = binary;
		map->is_looked_up = true;
	}
	return map->binary;
}

static bool is_loaded_at(const struct live_process *process, struct live_map *code,
			 uint64_t address)
{
	if (!binary_of(process, code))
		return false;
	vec_for_each(segment, &binary_elf(code->binary)->segments)
		if (segment->type == PT_LOAD &&
		    address - code->bias - segment->address < segment->memory_size)
			return true;
	return false;
}

// Data is placed by the code of its binary, since the map of .bss names no file.
static struct live_map *code_for(const struct live_process *process, struct live_map *map,
				 uint64_t address)
{
	if (map->is_code)
		return binary_of(process, map) ? map : NULL;
	size_t index = map - process->maps.at;
	size_t end = MIN(index + MAX_MAPS_TO_CODE, process->maps.count);
	for (size_t i = index - MIN(index, MAX_MAPS_TO_CODE); i < end; i++) {
		struct live_map *code = &process->maps.at[i];
		if ((!map->inode || code->inode == map->inode) &&
		    is_loaded_at(process, code, address))
			return code;
	}
	return NULL;
}

static struct symbol generated_code_at(struct live_process *process, uint64_t address)
{
	if (!process->has_read_perf_map) {
		char path[64];
		CLEANUP(text_free) struct text text = { 0 };
		snprintf(path, sizeof path, "/proc/%d/root/tmp/perf-%d.map", process->pid,
			 proc_own_pid(process->pid));
		process->has_read_perf_map = true;
		if (finder_read_text(process->finder, path, &text)) {
			perf_map_free(&process->perf_map);
			perf_map_parse(&process->perf_map, &text);
		}
	}
	struct symbol symbol;
	bool is_contested;
	if (!perf_map_find(&process->perf_map, address, &symbol, &is_contested))
		return (struct symbol){ 0 };
	symbol.name = strings_intern(&process->strings, symbol.name);
	return symbol;
}

struct live_place live_process_locate(struct live_process *process, uint64_t address)
{
	struct live_map *map = map_at(process, address);
	const struct live_map *code = map ? code_for(process, map, address) : NULL;
	if (code)
		return (struct live_place){ code->path, code->binary, address - code->bias };
	struct live_place place = { .path = map && *map->path ? map->path : NULL };
	if (map && map->is_code)
		place.generated = generated_code_at(process, address);
	return place;
}

static bool is_program(const struct live_process *process, const struct live_map *map)
{
	char link[32], path[4 * KIB];
	snprintf(link, sizeof link, "/proc/%d/exe", process->pid);
	ssize_t length = readlink(link, path, sizeof path - 1);
	path[MAX(length, 0)] = '\0';
	return same_string(map->path, path);
}

bool live_process_find_symbol(struct live_process *process, const char *name, struct symbol *symbol)
{
	for (int in_libraries = 0; in_libraries <= 1; in_libraries++) {
		vec_for_each(map, &process->maps) {
			if (!map->is_code || is_program(process, map) == in_libraries ||
			    !binary_of(process, map) ||
			    !binary_find_symbol(map->binary, name, symbol))
				continue;
			symbol->start += map->bias;
			symbol->end += map->bias;
			return true;
		}
	}
	return false;
}
