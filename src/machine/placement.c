#include "machine/placement.h"

#include "base/work.h"
#include "binary/elf/needed.h"
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"

#define HUGE_PAGE (2 * MIB)
// A binary's variables are no more than this many mappings past its code.
#define MAX_DATA_MAPPINGS 8
// These bound the search for what keeps a library loaded.
#define MAX_MAPPINGS_SEARCHED 1024
#define MAX_DEPENDENCY_DEPTH 8
// Of generations that inherit generated code from one another.
#define LONGEST_ANCESTRY 16
#define STEPS_PER_MAPPING 8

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

// A file of the process that is linked to `library`, at best one that stays; NULL if none is.
static const struct elf *dependent_of(struct space space, const struct elf *library)
{
	const struct elf *found = NULL;
	const struct mapping *next = space_find_from(space, 0);
	for (int i = 0; next && i < MAX_MAPPINGS_SEARCHED;
	     i++, next = space_find_from(space, next->end)) {
		work_add(STEPS_PER_MAPPING);
		struct binary *binary = is_file_code(next) ? module_binary(next->module) : NULL;
		if (!binary || !elf_needs(binary_elf(binary), library))
			continue;
		found = binary_elf(binary);
		if (elf_is_never_unloaded(found))
			break;
	}
	return found;
}

static bool stays_loaded(struct space space, const struct elf *elf)
{
	for (int depth = 0; elf && depth < MAX_DEPENDENCY_DEPTH; depth++) {
		if (elf_is_never_unloaded(elf))
			return true;
		elf = dependent_of(space, elf);
	}
	return false;
}

// Nothing records that a library was unloaded, and a JIT may get its addresses next. So it takes
// the marks of huge pages, the very bounds of the code, or a file that is never unloaded.
// `is_listed` says that the two are from one list of maps, so the file was still there.
static bool may_be_copy_of(struct space space, const struct mapping *copy, const struct elf *elf,
			   uint64_t start, uint64_t end, bool is_listed)
{
	return (copy->start % HUGE_PAGE == 0 && copy->end % HUGE_PAGE == 0) ||
	       (copy->start == start && copy->end == end) || elf->type == ET_EXEC ||
	       elf_find_segment(elf, PT_INTERP) ||
	       (copy->start >= start && copy->end <= end &&
		(is_listed || stays_loaded(space, elf)));
}

// The part of `copy` that has the addresses of a segment of code of the file that `neighbour` maps,
// as a mapping of that file. It has no module if there is none.
static struct mapping as_code_of(struct space space, const struct mapping *neighbour,
				 const struct mapping *copy, bool is_listed)
{
	struct binary *binary = module_binary(neighbour->module);
	if (!binary)
		return (struct mapping){ 0 };
	uint64_t file_start = neighbour->start - neighbour->offset;
	vec_for_each(segment, &binary_elf(binary)->segments) {
		uint64_t first = file_start + segment->offset, last = first + segment->file_size;
		uint64_t start = first & ~(SMALLEST_PAGE - 1), end = align_up(last, SMALLEST_PAGE);
		// Loaders round the code inwards to whole huge pages, or outwards.
		bool is_within = copy->start >= (first & ~(HUGE_PAGE - 1)) &&
				 copy->end <= align_up(last, HUGE_PAGE);
		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || !is_within ||
		    copy->start >= end || copy->end <= start ||
		    !may_be_copy_of(space, copy, binary_elf(binary), start, end, is_listed))
			continue;
		start = MAX(start, copy->start);
		return (struct mapping){ start, MIN(end, copy->end), start - file_start,
					 neighbour->module };
	}
	return (struct mapping){ 0 };
}

// The copy either replaces the file's code, or is listed after what is left of it. While it is
// being filled it need not be executable.
static struct mapping code_copied_to(struct space space, const struct mapping *copy, bool is_listed)
{
	const struct mapping *covered = space_find_from(space, copy->start);
	if (is_file_code(covered) && covered->start < copy->end)
		return as_code_of(space, covered, copy, false);
	if (copy->is_data)
		return (struct mapping){ 0 };
	const struct mapping *last = space_find(space, copy->end - 1);
	const struct mapping *neighbour =
		is_of_file(last) ? last : space_find(space, copy->start - 1);
	return is_of_file(neighbour) ? as_code_of(space, neighbour, copy, is_listed)
				     : (struct mapping){ 0 };
}

// In the maps of a process that was running already, the copy can come before what is left.
static struct mapping code_copied_before(struct space space, const struct mapping *rest,
					 bool is_listed)
{
	const struct mapping *copy = space_find(space, rest->start - 1);
	if (!copy || copy->is_data || copy->end != rest->start || !is_blank_memory(copy->module))
		return (struct mapping){ 0 };
	return as_code_of(space, rest, copy, is_listed);
}

bool placement_map(struct space_pool *pool, struct space *space, const struct event *event,
		   struct mapping mapping)
{
	struct module *module = mapping.module;
	struct mapping copied = { 0 };
	bool is_listed = !event->time || event->map.was_there;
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
		copied = code_copied_to(*space, &mapping, is_listed);
	} else if (is_file_code(&mapping) && mapping.offset) {
		copied = code_copied_before(*space, &mapping, is_listed);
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
		work_add(STEPS_PER_MAPPING);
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
