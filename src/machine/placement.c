#include "machine/placement.h"

#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"

#define HUGE_PAGE (2 * MIB)
// A binary's variables are no more than this many mappings past its code.
#define MAX_DATA_MAPPINGS 8
// Of generations that inherit generated code from one another.
#define LONGEST_ANCESTRY 16

static bool is_of_file(const struct mapping *mapping)
{
	return mapping && mapping->module->kind == MODULE_FILE;
}

static bool is_file_code(const struct mapping *mapping)
{
	return is_of_file(mapping) && !mapping->is_data;
}

// libhugetlbfs makes its copy in a file, which it deletes at once.
static bool is_blank_memory(const struct module *module)
{
	return module->kind == MODULE_ANONYMOUS
		       ? !module->dump
		       : module->kind == MODULE_FILE && strstr(module->path, "/libhugetlbfs.tmp.");
}

// Nothing records that a library was unloaded, and a JIT may get its addresses next. So it takes
// the marks of huge pages, or a file that is never unloaded.
static bool may_be_copy_of(const struct mapping *copy, const struct elf *elf)
{
	return (copy->start % HUGE_PAGE == 0 && copy->end % HUGE_PAGE == 0) ||
	       elf->type == ET_EXEC || elf_find_segment(elf, PT_INTERP);
}

// The part of `copy` that has the addresses of a segment of code of the file that `neighbour` maps,
// as a mapping of that file. It has no module if there is none.
static struct mapping as_code_of(const struct mapping *neighbour, const struct mapping *copy)
{
	struct binary *binary = module_binary(neighbour->module);
	if (!binary || !may_be_copy_of(copy, binary_elf(binary)))
		return (struct mapping){ 0 };
	uint64_t file_start = neighbour->start - neighbour->offset;
	vec_for_each(segment, &binary_elf(binary)->segments) {
		uint64_t first = file_start + segment->offset, last = first + segment->file_size;
		uint64_t start = first & ~(SMALLEST_PAGE - 1), end = align_up(last, SMALLEST_PAGE);
		// Loaders round the code inwards to whole huge pages, or outwards.
		bool is_within = copy->start >= (first & ~(HUGE_PAGE - 1)) &&
				 copy->end <= align_up(last, HUGE_PAGE);
		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || !is_within ||
		    copy->start >= end || copy->end <= start)
			continue;
		start = MAX(start, copy->start);
		return (struct mapping){ start, MIN(end, copy->end), start - file_start,
					 neighbour->module };
	}
	return (struct mapping){ 0 };
}

// The copy either replaces the file's code, or is listed after what is left of it. While it is
// being filled it need not be executable.
static struct mapping code_copied_to(struct space space, const struct mapping *copy)
{
	const struct mapping *covered = space_find_from(space, copy->start);
	if (is_file_code(covered) && covered->start < copy->end)
		return as_code_of(covered, copy);
	if (copy->is_data)
		return (struct mapping){ 0 };
	const struct mapping *last = space_find(space, copy->end - 1);
	const struct mapping *neighbour =
		is_of_file(last) ? last : space_find(space, copy->start - 1);
	return is_of_file(neighbour) ? as_code_of(neighbour, copy) : (struct mapping){ 0 };
}

// In the maps of a process that was running already, the copy can come before what is left.
static struct mapping code_copied_before(struct space space, const struct mapping *rest)
{
	const struct mapping *copy = space_find(space, rest->start - 1);
	if (!copy || copy->is_data || copy->end != rest->start || !is_blank_memory(copy->module))
		return (struct mapping){ 0 };
	return as_code_of(rest, copy);
}

bool placement_map(struct space_pool *pool, struct space *space, const struct event *event,
		   struct mapping mapping)
{
	struct module *module = mapping.module;
	struct mapping copied = { 0 };
	if (!module)
		return space_map(pool, space, mapping);
	if (unlikely(!module->kernel->first_map_time))
		module->kernel->first_map_time = event->time;
	if (is_file_code(&mapping) && !module->first_map_time)
		module->first_map_time = MAX(event->time, 1);
	if (module->jit && jit_is_dump_path(module->path)) {
		mapping.is_data = true;
		if (!jit_announce_dump(module, event->time))
			return false;
	} else if (is_blank_memory(module)) {
		copied = code_copied_to(*space, &mapping);
	} else if (is_file_code(&mapping) && mapping.offset) {
		copied = code_copied_before(*space, &mapping);
	}
	return space_map(pool, space, mapping) &&
	       (!copied.module || space_map(pool, space, copied));
}

static size_t ancestry_of(const struct module *module)
{
	size_t length = 0;
	while ((module = module->inherited))
		length++;
	return length;
}

// What the child goes on to generate in that memory is in files of its own.
bool placement_fork(struct space_pool *pool, struct space *space, struct kernel *kernel,
		    const struct event *event)
{
	if (likely(!jit_find(kernel->modules, kernel, event->fork.parent_pid)))
		return true;
	const struct mapping *next = space_find_from(*space, 0);
	while (next) {
		struct mapping mapping = *next;
		struct module *parents = mapping.module;
		if (parents->jit && !parents->dump && ancestry_of(parents) < LONGEST_ANCESTRY &&
		    (!(mapping.module = modules_inherit(parents, event->pid)) ||
		     !space_map(pool, space, mapping)))
			return false;
		if (mapping.module != parents)
			jit_note_start(mapping.module->jit,
				       event->fork.was_running ? 0 : event->time);
		next = space_find_from(*space, mapping.end);
	}
	return true;
}

// All segments move together, so a binary's code tells where the rest of it is.
struct module *placement_of_data(struct space space, uint64_t address, uint64_t *offset)
{
	const struct mapping *here = space_find(space, address);
	const struct mapping *code = space_find_up_to(space, address);
	for (int i = 0; code && code->start && !is_file_code(code) && i < MAX_DATA_MAPPINGS; i++)
		code = space_find_up_to(space, code->start - 1);
	if (!is_file_code(code) || (is_of_file(here) && here->module != code->module))
		return NULL;
	struct binary *binary = module_binary(code->module);
	uint64_t bias;
	if (!binary ||
	    !elf_find_bias(binary_elf(binary), code->start, code->end, code->offset, &bias))
		return NULL;
	vec_for_each(segment, &binary_elf(binary)->segments) {
		uint64_t into = address - bias - segment->address;
		if (segment->type == PT_LOAD && into < segment->memory_size) {
			*offset = into < segment->file_size ? segment->offset + into
							    : ZERO_FILLED_OFFSET + address - bias;
			return code->module;
		}
	}
	return NULL;
}
