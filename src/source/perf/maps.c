// The records that put code at an address.
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "source/perf/reader.h"

#define HOST_KERNEL_NAME "[kernel.kallsyms]"
#define GUEST_KERNEL_PREFIX "[guest.kernel.kallsyms"
#define ENTRY_TRAMPOLINE_NAME "__entry_SYSCALL_64_trampoline"
#define MAP_BUILD_ID_SIZE 20

// A cursor that ends at the trailer may have cut the path: perf leaves the trailer off some of the
// records that it makes up itself.
static const char *take_path(struct cursor *c, const struct perf_record *record)
{
	if (!c->failed)
		c->left = record->body.at + record->body.left - c->at;
	return take_string(c);
}

static void take_identity(struct cursor *c, uint16_t misc, struct file_identity *identity)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = take_u8(c);
		cursor_skip(c, 3);
		struct bytes id = take_bytes(c, MAP_BUILD_ID_SIZE);
		identity->build_id = build_id_from_bytes(bytes_slice(id, 0, size));
		return;
	}
	uint32_t major = take_u32(c), minor = take_u32(c);
	identity->device = makedev(major, minor);
	identity->inode = take_u64(c);
	identity->generation = take_u64(c);
}

// The path is the image's name and then a symbol, whose address stands in place of the offset.
static void describe_kernel_image(struct perf_reader *reader, struct arena *arena,
				  struct event *event)
{
	struct map *map = &event->map;
	const char *reference = strchrnul(map->path, ']');
	reference += *reference == ']';
	uint64_t reference_address = *reference ? map->offset : 0; // 0 if kptr_restrict hid it
	const char *name = arena_copy(arena, map->path, reference - map->path);
	map->kind = MAP_KERNEL_IMAGE;
	map->path = name ? name : HOST_KERNEL_NAME;
	map->reference =
		reference_address ? strings_intern(&reader->input->strings, reference) : NULL;
	map->offset = map->start - reference_address;
	if (!map->start && !map->size)
		map->size = UINT64_MAX;
	if (event->machine == MACHINE_HOST) {
		reader->kernel_reference = map->reference;
		reader->kernel_reference_address = reference_address;
	}
}

static void describe_kernel_map(struct perf_reader *reader, struct arena *arena,
				struct event *event)
{
	struct map *map = &event->map;
	map->is_data = false;
	if (starts_with(map->path, HOST_KERNEL_NAME) ||
	    starts_with(map->path, GUEST_KERNEL_PREFIX)) {
		describe_kernel_image(reader, arena, event);
	} else if (same_string(map->path, ENTRY_TRAMPOLINE_NAME)) {
		// A second mapping of kernel code; the offset is the address of the first.
		map->kind = MAP_KERNEL_IMAGE;
		map->path = HOST_KERNEL_NAME;
		map->reference = reader->kernel_reference;
		map->offset -= reader->kernel_reference_address;
	} else {
		map->kind = MAP_KERNEL_MODULE;
		map->offset = 0;
	}
}

bool perf_map_event(struct perf_reader *reader, const struct perf_record *record, struct cursor *c,
		    struct arena *arena, struct event *event)
{
	struct file_identity identity = { 0 };
	struct map *map = &event->map;
	*map = (struct map){ .kind = MAP_USER };
	event->kind = EVENT_MAP;
	event->pid = (int32_t)take_u32(c);
	event->tid = (int32_t)take_u32(c);
	map->start = take_u64(c);
	map->size = take_u64(c);
	map->offset = take_u64(c);
	map->is_data = record->misc & PERF_RECORD_MISC_MMAP_DATA;
	if (record->type == PERF_RECORD_MMAP2) {
		take_identity(c, record->misc, &identity);
		uint32_t protection = take_u32(c);
		cursor_skip(c, 4); // flags
		map->is_data |= protection && !(protection & PROT_EXEC);
	}
	map->path = take_path(c, record);
	if (c->failed) // before the arena is used, which only an event gets emptied
		return false;

	enum cpu_mode mode = perf_cpu_mode(record->misc);
	if ((mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER) &&
	    event->machine == MACHINE_HOST)
		event->machine = MAX(event->pid, MACHINE_DEFAULT_GUEST);
	if (mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL)
		describe_kernel_map(reader, arena, event);
	// A 32-bit process under a 64-bit kernel has a vDSO of its own, under perf's name for it.
	enum arch arch = reader->input->origin.arch;
	if (same_string(map->path, "[vdso]") && map->start <= UINT32_MAX && arch != ARCH_UNKNOWN &&
	    arch_32_bit(arch) != arch)
		map->path = "[vdso32]";
	// `perf inject --jit` makes up these maps and their files after the recording, so neither
	// the generation nor the times and sizes of the file would fit.
	if (identity.generation == 1 && fnmatch("*/jitted-*.so", map->path, 0) == 0)
		identity = (struct file_identity){ 0 };
	const struct build_id *listed = perf_find_build_id(reader, event->machine, map->path);
	if (listed && !identity.build_id.size)
		identity.build_id = *listed;
	map->identity = (struct file_identity *)arena_copy(arena, &identity, sizeof identity);
	reader->has_started = true;
	return map->identity;
}

bool perf_ksymbol_event(struct cursor *c, struct event *event)
{
	event->map = (struct map){ .kind = MAP_KERNEL_SYMBOL, .start = take_u64(c) };
	event->map.size = take_u32(c);
	cursor_skip(c, 2); // what kind of code
	bool is_removal = take_u16(c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	event->kind = is_removal ? EVENT_UNMAP : EVENT_MAP;
	event->map.path = take_string(c);
	return true;
}
