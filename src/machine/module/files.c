// A module's binary, and how its offsets become the binary's addresses.
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "machine/module/foreign.h"
#include "os/proc.h"

// How far perf's clock may be behind the system's.
#define MAX_CLOCK_LAG (NS_PER_SECOND / 2)

#define REFUSAL "%s has changed since the recording, so it is not used"

// The events' clock starts at boot, so unlike the times of the recording's file it survives a copy
// or a pipe. If they are of an earlier boot, or the machine has slept since, the result is merely
// later than it need be. 0 if nothing is known.
static uint64_t mapped_by(const struct module *module)
{
	uint64_t time = module->first_map_time > 1 ? module->first_map_time
						   : module->kernel->first_sample_time;
	if (!time || module->kernel->machine != MACHINE_HOST)
		return 0;
	// perf's own clock runs like the raw one, but -k may have chosen the other.
	uint64_t uptime = MIN(kernel_time_by(CLOCK_MONOTONIC), kernel_time_by(CLOCK_MONOTONIC_RAW));
	if (time > uptime)
		return 0;
	uint64_t age = uptime - time;
	return time_by(CLOCK_REALTIME) - age + age / CLOCK_DRIFT_DIVISOR + MAX_CLOCK_LAG;
}

static struct wanted_file wanted_for(const struct module *module)
{
	const struct file_identity *identity = &module->identity;
	const struct kernel *kernel = module->kernel;
	bool is_here = kernel_is_on_this_machine(kernel),
	     is_guest = kernel->machine != MACHINE_HOST;
	return (struct wanted_file){
		.path = module->path,
		.root = kernel->root,
		.build_id = identity->build_id,
		.device = identity->device,
		.inode = identity->inode,
		.generation = identity->generation,
		.pid = is_guest ? 0 : module->pid,
		.map_start = module->code_start,
		.map_size = module->code_size,
		.map_may_be_data = kernel->origin->lists_data_as_code,
		.map_offset = module->table && module->table->segment_count
				      ? module->table->segments[0].offset
				      : module->code_offset,
		.began = kernel->origin->began,
		.finished = kernel->origin->finished,
		.mapped_by = identity->inode ? mapped_by(module) : 0,
		.is_from_this_machine = is_here,
		.is_from_elsewhere = !is_here && (is_guest || kernel->origin->hostname),
		.needs_build_id = (is_guest && !kernel->root) ||
				  (module->table && module->table->is_relative),
	};
}

// That of a 32-bit process has another name, and is never like ours.
static enum find_result find_vdso(struct module *module)
{
	const struct build_id *id = &module->identity.build_id;
	bool is_native = same_string(module->path, "[vdso]");
	bool is_like_ours = is_native && !id->size && kernel_is_running(module->kernel);
	if (finder_find_vdso(module->modules->finder, id, is_like_ours, &module->binary) == FIND_OK)
		return FIND_OK;
	return is_native && kernel_is_on_this_machine(module->kernel) ? FIND_CHANGED : FIND_MISSING;
}

static enum find_result find_binary(struct module *module)
{
	if (module->kind == MODULE_VDSO)
		return find_vdso(module);
	if (module_is_linux_kernel(module))
		return kernel_find_file(module);
	if (module->kind != MODULE_FILE)
		return FIND_MISSING;
	struct wanted_file wanted = wanted_for(module);
	if (module->identity.host_paths || module->kernel->origin->is_freebsd)
		return foreign_find(module, wanted, &module->binary);
	return finder_find(module->modules->finder, &wanted, &module->binary);
}

struct binary *module_binary(struct module *module)
{
	if (once_begin(&module->binary_once)) {
		module->found = find_binary(module);
		once_end(&module->binary_once);
	}
	return module->binary;
}

bool module_is_unproven(struct module *module)
{
	if (module->kind != MODULE_FILE || module->identity.build_id.size || module->table ||
	    module->held || !module_binary(module))
		return false;
	struct wanted_file wanted = wanted_for(module);
	return finder_is_unproven(&wanted, binary_elf(module->binary));
}

enum find_result module_find_result(struct module *module)
{
	if (module->is_refuted)
		return FIND_CHANGED;
	const struct table_module *table = module->table;
	enum table_outcome outcome = table ? table->outcome : OUTCOME_UNKNOWN;
	if ((outcome == OUTCOME_UNKNOWN || table_module_awaits_file(table)) &&
	    module_binary(module))
		return FIND_OK;
	return outcome == OUTCOME_UNKNOWN   ? module->found
	       : outcome == OUTCOME_FOUND   ? FIND_OK
	       : outcome == OUTCOME_CHANGED ? FIND_CHANGED
					    : FIND_MISSING;
}

// A debug file has the addresses of the segments, but not where they were in the binary. The map
// tells, if it is of one whole segment.
static bool address_by_code_map(const struct module *module, const struct elf *elf, uint64_t offset,
				uint64_t *address)
{
	uint64_t into = offset - module->code_offset;
	if (into >= module->code_size || !finder_is_debug_only(elf))
		return false;
	vec_for_each(segment, &elf->segments) {
		for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
			uint64_t start = segment->address & ~(page - 1);
			uint64_t end = align_up(segment->address + segment->memory_size, page);
			*address = start + into;
			if (segment->type == PT_LOAD && segment->flags & PF_X &&
			    (end - start == align_up(module->code_size, page) ||
			     (segment == elf_find_segment(elf, PT_LOAD) && !module->code_offset)))
				return true;
		}
	}
	return false;
}

struct binary *module_address_of(struct module *module, uint64_t offset, uint64_t *address)
{
	if (module->kind == MODULE_ANONYMOUS)
		return jit_address_of(module, offset, address);
	struct binary *binary = module_binary(module);
	if (!binary)
		return NULL;
	if (module_is_linux_kernel(module))
		return kernel_address_of(module, offset, address) ? binary : NULL;
	const struct elf *elf = binary_elf(binary);
	if (module->table && module->table->is_relative) {
		const struct elf_segment *first = elf_find_segment(elf, PT_LOAD);
		*address = first ? first->address + offset : 0;
		return first ? binary : NULL;
	}
	// The table goes first, since its offsets may be those of a zip that held the file.
	if ((module->table && table_module_address_of(module->table, offset, address)) ||
	    elf_address_of_offset(elf, offset, address) ||
	    address_by_code_map(module, elf, offset, address))
		return binary;
	*address = offset - ZERO_FILLED_OFFSET;
	return *address < ZERO_FILLED_OFFSET ? binary : NULL;
}

// It may only have been touched, and perf has noted the id that it had in the end, so nothing tells
// whether the code is another.
static void note_if_written_while_recording(const struct module *module)
{
	if (!module->binary || !module->first_map_time || !module->identity.inode)
		return;
	struct wanted_file wanted = wanted_for(module);
	if (finder_was_written_since(&wanted, binary_elf(module->binary),
				     kernel_moment_after(module->kernel, module->first_map_time)))
		finder_note(module->modules->finder,
			    "%s was written to during the recording, so its earlier samples may "
			    "have wrong names; perf record --buildid-mmap would tell",
			    module->path);
}

static bool was_refused(const struct module *module)
{
	// A table that has its names only looked for more.
	bool is_named = module->table && module->table->outcome == OUTCOME_FOUND;
	return (module->is_sampled || module->is_matched) && once_is_done(&module->binary_once) &&
	       (module->found == FIND_CHANGED || module->is_refuted) && !is_named &&
	       module->kind != MODULE_KERNEL_IMAGE;
}

void module_note_if_refused(const struct module *module)
{
	if (was_refused(module))
		finder_note(module->modules->finder, REFUSAL, module->path);
}

void modules_warn(const struct modules *modules, const struct notifier *notifier)
{
	CLEANUP(strings_free) struct strings told = { 0 };
	vec_for_each(each, &modules->all) {
		struct module *module = *each;
		if (!(module->is_sampled || module->is_matched) ||
		    !once_is_done(&module->binary_once))
			continue;
		note_if_written_while_recording(module);
		if (!was_refused(module) || strings_find(&told, module->path) != NONE)
			continue;
		strings_add(&told, module->path);
		notify_warning(notifier, REFUSAL, module->path);
	}
	finder_warn(modules->finder, notifier);
}
