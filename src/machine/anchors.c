#include "machine/anchors.h"

// How far a file that we do not have is taken to reach, at most.
#define MAX_REACH (UINT64_C(2) << 30)
// No program is linked this high, and the run-time linker is never loaded lower.
#define LOWEST_LINKER_ADDRESS 0x20000000
#define USUAL_LINKER "/libexec/ld-elf.so.1"

struct placing {
	struct system *system;
	struct kernel *kernel;
	struct space *space;
	int32_t pid;
	struct map map;
	struct module *module;
	const struct elf *elf; // NULL if the file is not at hand
};

static bool open_file(struct placing *placing)
{
	placing->module = modules_for_map(placing->system->modules, placing->kernel, placing->pid,
					  0, &placing->map);
	struct binary *binary = placing->module ? module_binary(placing->module) : NULL;
	placing->elf = binary ? binary_elf(binary) : NULL;
	return placing->module;
}

static bool set(const struct placing *placing, struct mapping mapping)
{
	return space_map(&placing->system->spaces, placing->space, mapping);
}

// Something else is at `address`, so a file of unknown size that started below ends there.
static bool end_open_mapping(const struct placing *placing, uint64_t address)
{
	const struct mapping *covering = space_find(*placing->space, address);
	return !covering || module_binary(covering->module) ||
	       set(placing, (struct mapping){ address, covering->end });
}

static bool place_missing(const struct placing *placing, uint64_t start)
{
	const struct mapping *next = space_find_from(*placing->space, start);
	if (next && next->start <= start)
		next = space_find_from(*placing->space, next->end);
	uint64_t end = MIN(saturating_add(start, MAX_REACH), next ? next->start : UINT64_MAX);
	uint64_t offset = placing->module->kind == MODULE_ANONYMOUS ? start : 0;
	return set(placing, (struct mapping){ start, end, offset, placing->module });
}

static bool place_part(const struct placing *placing, uint64_t start, uint64_t size,
		       uint64_t offset, bool is_data)
{
	struct mapping part = { start, saturating_add(start, size), offset, placing->module,
				is_data };
	if (!end_open_mapping(placing, start))
		return false;
	// The log tells only of code, so data is our inference, and gives way to what it told.
	const struct mapping *next = space_find_from(*placing->space, start);
	return (is_data && next && next->start < part.end && !next->is_data) || set(placing, part);
}

static bool place_segments(const struct placing *placing, uint64_t bias)
{
	vec_for_each(segment, &placing->elf->segments)
		if (segment->type == PT_LOAD &&
		    !place_part(placing, bias + segment->address, segment->file_size,
				segment->offset, !(segment->flags & PF_X)))
			return false;
	return true;
}

static bool is_loaded_by_kernel(const struct elf *elf, const struct elf_section *section)
{
	uint32_t type = section->type;
	return section->size && section->flags & SHF_ALLOC &&
	       (type == SHT_PROGBITS || type == SHT_NOBITS || type == SHT_INIT_ARRAY ||
		type == SHT_FINI_ARRAY || (type == SHT_X86_64_UNWIND && elf->arch == ARCH_X86_64));
}

// The kernel lays the sections of a relocatable module end to end.
static bool place_sections(const struct placing *placing, uint64_t address)
{
	vec_for_each(section, &placing->elf->sections) {
		if (!is_loaded_by_kernel(placing->elf, section))
			continue;
		address = align_up(address, MAX(section->alignment, 1));
		if (section->type != SHT_NOBITS &&
		    !place_part(placing, address, section->size, section->offset,
				!(section->flags & SHF_EXECINSTR)))
			return false;
		address += section->size;
	}
	return true;
}

// The page of the lowest segment that has all of `flags`.
static uint64_t first_page(const struct placing *placing, uint32_t flags)
{
	uint64_t lowest = UINT64_MAX;
	vec_for_each(segment, &placing->elf->segments)
		if (segment->type == PT_LOAD && (segment->flags & flags) == flags)
			lowest = MIN(lowest, segment->address);
	return lowest >> placing->map.page_shift << placing->map.page_shift;
}

static uint64_t bias_of(const struct placing *placing)
{
	const struct map *map = &placing->map;
	const struct elf *elf = placing->elf;
	// Only PowerPC moves a kernel that was linked for one address.
	if (elf->type == ET_EXEC &&
	    !(map->kind == MAP_KERNEL_IMAGE && (elf->arch == ARCH_PPC64 || elf->arch == ARCH_PPC)))
		return 0;
	switch (map->anchor) {
	case ANCHOR_BIAS:
		return map->start;
	case ANCHOR_ENTRY:
		return map->start - elf->entry;
	default:
		return map->start - first_page(placing, map->anchor == ANCHOR_CODE ? PF_X : 0);
	}
}

static bool place(const struct placing *placing)
{
	const struct map *map = &placing->map;
	if (!placing->elf) {
		bool is_entry = map->anchor == ANCHOR_ENTRY;
		return place_missing(placing,
				     is_entry ? map->start >> map->page_shift << map->page_shift
					      : map->start);
	}
	if (placing->elf->type == ET_REL)
		return place_sections(placing, map->start);
	return place_segments(placing, bias_of(placing));
}

// NULL if the program has none.
static const char *linker_of(const struct placing *program)
{
	const struct elf *elf = program->elf;
	const char *path = USUAL_LINKER;
	if (elf) {
		const struct elf_segment *segment = elf_find_segment(elf, PT_INTERP);
		if (!segment)
			return NULL;
		path = string_at(bytes_slice(elf->bytes, segment->offset, segment->file_size), 0);
	}
	// A 64-bit kernel gives 32-bit programs a linker of their own.
	enum arch arch = program->system->origin->arch;
	bool is_32_bit = elf ? elf->word_size == 4 : program->map.start <= UINT32_MAX;
	return is_32_bit && arch != arch_32_bit(arch) && same_string(path, USUAL_LINKER)
		       ? "/libexec/ld-elf32.so.1"
		       : path;
}

static bool place_linker(const struct placing *program)
{
	struct placing linker = *program;
	linker.map.path = linker_of(program);
	return !linker.map.path || (open_file(&linker) && place(&linker));
}

// Before ABI 10, an exec gives one entry point. If that is the linker's, nothing says where a
// position-independent program was put.
static bool place_by_entry(const struct placing *program)
{
	const struct elf *elf = program->elf;
	if (elf && !elf_find_segment(elf, PT_INTERP))
		return place(program);
	struct placing unmoved = *program;
	unmoved.map.anchor = ANCHOR_BIAS;
	unmoved.map.start = 0;
	if ((!elf || elf->type == ET_EXEC) && !place(&unmoved))
		return false;
	return (!elf && program->map.start < LOWEST_LINKER_ADDRESS) || place_linker(program);
}

bool anchors_apply(struct system *system, struct kernel *kernel, struct space *space,
		   const struct event *event)
{
	const struct map *map = &event->map;
	struct placing placing = { system, kernel, space, event->pid, *map };
	if (event->kind == EVENT_UNMAP)
		return end_open_mapping(&placing, map->start) &&
		       set(&placing,
			   (struct mapping){ map->start, saturating_add(map->start, map->size) });
	if (!open_file(&placing))
		return false;
	if (map->anchor == ANCHOR_LINKER)
		return place_linker(&placing);
	return map->anchor == ANCHOR_ENTRY ? place_by_entry(&placing) : place(&placing);
}
