// The names that a capture brings: its JIT maps, and the bundle that the recorder adds at the end.
#include "base/ranges.h"
#include "source/sysprof/reader.h"

#define JIT_MARK 0xe0000000
// Maps at one address that are compared. A library that is loaded again and again has more.
#define MAX_MAPS_COMPARED 64
#define STRAY_PATH "[unmapped]"

static bool looks_like_jit_id(uint64_t entry)
{
	return entry >> 32 == JIT_MARK || (entry <= UINT32_MAX && entry >= JIT_MARK);
}

static uint32_t find_jit_name(const struct sysprof_reader *reader, uint64_t id)
{
	table_for_each_match(index, &reader->jit_table, hash_u64(id))
		if (reader->jit_names.at[index].id == id)
			return index;
	return NONE;
}

void sysprof_note_jit_map(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	struct cursor *c = &frame->body;
	for (uint32_t left = take_u32(c); left; left--) {
		struct sysprof_jit_name entry = { .id = take_u64(c) };
		entry.name = take_string(c);
		if (c->failed || (find_jit_name(reader, entry.id) == NONE &&
				  table_push(&reader->jit_table, hash_u64(entry.id),
					     &reader->jit_names, entry) == NONE))
			return;
	}
}

uint64_t sysprof_jit_address(const struct sysprof_reader *reader, uint64_t entry)
{
	uint32_t index = looks_like_jit_id(entry) ? find_jit_name(reader, entry) : NONE;
	return index == NONE ? entry : SYSPROF_JIT_BASE + 2 * (uint64_t)index + 1;
}

struct bundled {
	uint64_t start, end;
	int32_t pid;
	const char *name;
	bool is_kernel;
};

struct carrier {
	struct sysprof_reader *reader;
	VEC(struct bundled) bundle;
	struct table files; // among those that the origin carries
	// The process whose names are being carried, and its maps by address.
	struct sysprof_task *process;
	struct ranges maps;
};

static void carrier_free(struct carrier *carrier)
{
	vec_free(&carrier->bundle);
	vec_free(&carrier->maps);
	table_free(&carrier->files);
}

static bool carry(struct carrier *carrier, struct embedded_symbols wanted,
		  struct embedded_symbol symbol)
{
	struct origin *origin = &carrier->reader->input->origin;
	uint64_t hash =
		hash_mix(hash_string(wanted.path), (uintptr_t)wanted.host_paths + wanted.pid);
	table_for_each_match(index, &carrier->files, hash) {
		struct embedded_symbols *file = &origin->embedded.at[index];
		if (same_string(file->path, wanted.path) && file->pid == wanted.pid &&
		    file->host_paths == wanted.host_paths)
			return vec_push(&file->symbols, symbol);
	}
	wanted.is_trusted = true;
	return table_push(&carrier->files, hash, &origin->embedded, wanted) != NONE &&
	       vec_push(&vec_last(&origin->embedded)->symbols, symbol);
}

static bool read_bundle(struct carrier *carrier, struct bytes blob)
{
	struct cursor c = cursor_over(blob, carrier->reader->swap);
	while (blob.size &&
	       blob.at[blob.size - 1]) // so that no name has to be searched for its end
		blob.size--;
	for (;;) {
		struct bundled record = { .start = take_u64(&c) };
		record.end = take_u64(&c);
		record.pid = (int32_t)take_u32(&c);
		uint32_t name = take_u32(&c), tag = take_u32(&c);
		cursor_skip(&c, 4);
		if (c.failed || !(record.start || record.end || name))
			return true;
		record.name = name ? string_at(blob, name) : NULL;
		record.is_kernel = record.start >= KERNEL_HALF ||
				   (tag && same_string(string_at(blob, tag), "Kernel"));
		if (record.name && record.start <= record.end &&
		    !vec_push(&carrier->bundle, record))
			return false;
	}
}

static int compare_records(const void *left, const void *right)
{
	const struct bundled *a = left, *b = right;
	if (a->pid != b->pid)
		return COMPARE(a->pid, b->pid);
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->name, b->name);
}

// In Sysprof 3.46, a record spans the addresses that were seen, both ends included; now it
// spans its function, and `end` is past it. No version says which.
static bool has_inclusive_ends(const struct carrier *carrier, const struct sysprof_file *file)
{
	const struct sysprof_reader *reader = carrier->reader;
	if (reader->has_version || reader->has_old_metadata)
		return !reader->has_version;
	vec_for_each(record, &carrier->bundle)
		if (record->start == record->end)
			return true;
	return !ends_with(file->path, ".gz");
}

// Also takes in the byte before each, where a call that returns to its start is looked up. Neither
// end grows into a neighbour.
static void widen_seen_addresses(struct carrier *carrier)
{
	struct bundled *records = carrier->bundle.at;
	size_t count = carrier->bundle.count;
	for (size_t i = 0; i < count; i++) {
		const struct bundled *next = i + 1 < count ? &records[i + 1] : NULL;
		if (!next || next->pid != records[i].pid || next->start != records[i].end)
			records[i].end = saturating_add(records[i].end, 1);
		if (!i || records[i - 1].pid != records[i].pid ||
		    records[i - 1].end < records[i].start)
			records[i].start -= records[i].start > 0;
	}
}

// What the recorder writes for an address that it found no name for.
static bool is_placeholder(const char *name)
{
	return !*name || starts_with(name, "In file ") || starts_with(name, "In File ") ||
	       starts_with(name, "In Kernel+");
}

static bool turn_to_process(struct carrier *carrier, int32_t pid)
{
	if (carrier->process && carrier->process->id == pid)
		return true;
	carrier->maps.count = 0;
	if (!(carrier->process = sysprof_add_task(carrier->reader, pid)))
		return false;
	for (size_t i = 0; i < carrier->process->maps.count; i++) {
		const struct map *map = &carrier->process->maps.at[i].map;
		if (!ranges_add(&carrier->maps, map->start, map->start + map->size, i))
			return false;
	}
	ranges_finish(&carrier->maps);
	return true;
}

// The one map that has the record's last byte. `*is_clear` is false if different files had it in
// turn: the recorder knows nothing of time, so its name could be of either.
static const struct sysprof_map *map_of(const struct carrier *carrier, const struct bundled *record,
					bool *is_clear)
{
	const struct sysprof_map *found = NULL;
	uint64_t address = record->end - 1;
	*is_clear = true;
	const struct range *range = ranges_find(&carrier->maps, address);
	for (size_t i = 0; range && *is_clear && i < MAX_MAPS_COMPARED;
	     i++, range = ranges_find_next(&carrier->maps, range, address)) {
		const struct sysprof_map *other = &carrier->process->maps.at[range->value];
		if (!found || (found->map.path[0] != '/' && other->map.path[0] == '/'))
			found = other;
		else if (other->map.path[0] == '/' &&
			 !same_string(other->map.path, found->map.path))
			*is_clear = false;
	}
	return found;
}

static bool has_no_file(const char *path)
{
	return path[0] != '/' || same_string(path, "//anon") || starts_with(path, "/memfd:") ||
	       starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage");
}

static bool carry_record(struct carrier *carrier, const struct bundled *record)
{
	struct embedded_symbol symbol = { record->start, record->end - record->start,
					  record->name };
	if (record->is_kernel)
		return carry(carrier, (struct embedded_symbols){ SYSPROF_KERNEL_PATH }, symbol);
	bool is_clear;
	if (!turn_to_process(carrier, record->pid))
		return false;
	const struct sysprof_map *entry = map_of(carrier, record, &is_clear);
	if (!is_clear)
		return true;
	if (!entry)
		return vec_push(&carrier->process->stray_code,
				(struct map){ .start = symbol.offset,
					      .size = symbol.size,
					      .path = STRAY_PATH }) &&
		       carry(carrier, (struct embedded_symbols){ STRAY_PATH, .pid = record->pid },
			     symbol);
	const struct map *map = &entry->map;
	struct embedded_symbols file = { *map->path ? map->path : "//anon" };
	if (has_no_file(map->path) && !starts_with(map->path, "[vdso")) {
		file.pid = record->pid;
	} else {
		file.host_paths = entry->identity.host_paths;
		symbol.offset = MAX(record->start, map->start) - map->start;
		symbol.size = record->end - map->start - symbol.offset;
		symbol.offset += map->path[0] == '/' ? map->offset : 0;
	}
	return carry(carrier, file, symbol);
}

bool sysprof_carry_symbols(struct sysprof_reader *reader)
{
	CLEANUP(carrier_free) struct carrier carrier = { reader };
	struct sysprof_file *file = sysprof_find_file(reader, "__symbols__");
	if (!read_bundle(&carrier, sysprof_contents(reader, file)))
		return false;
	vec_sort(&carrier.bundle, compare_records);
	if (carrier.bundle.count && has_inclusive_ends(&carrier, file))
		widen_seen_addresses(&carrier);
	vec_for_each(record, &carrier.bundle)
		if (record->start < record->end && !is_placeholder(record->name) &&
		    !carry_record(&carrier, record))
			return false;
	for (size_t i = 0; i < reader->jit_names.count; i++)
		if (!carry(&carrier, (struct embedded_symbols){ SYSPROF_JIT_PATH },
			   (struct embedded_symbol){ SYSPROF_JIT_BASE + 2 * i, 2,
						     reader->jit_names.at[i].name }))
			return false;
	return true;
}
