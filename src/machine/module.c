#include "machine/module.h"

#include "machine/foreign_files.h"
#include "machine/guests.h"
#include "machine/jit.h"
#include "machine/kernel.h"
#include "machine/packed_names.h"

static bool add_module(struct modules *modules, const struct module *model, uint64_t hash)
{
	struct module *module = ARENA_NEW(&modules->strings.arena, struct module);
	if (!module)
		return false;
	*module = *model;
	module->id = modules->all.count;
	module->modules = modules;
	module->label = model->path[0] == '[' ? model->path
					      : arena_format(&modules->strings.arena, "[%s]",
							     base_name(model->path));
	return module->label && table_push(&modules->table, hash, &modules->all, module) != NONE;
}

struct unspool_error *modules_init(struct modules *modules, const struct unspool_open_opts *options)
{
	static const struct module always[] = {
		[MODULE_ID_MARKER] = { .kind = MODULE_MARKER, .path = "" },
		[MODULE_ID_UNKNOWN] = { .kind = MODULE_UNKNOWN, .path = "[unknown]" },
		[MODULE_ID_UNKNOWN_KERNEL] = { .kind = MODULE_UNKNOWN,
					       .path = "[unknown]",
					       .is_kernel = true },
	};
	*modules = (struct modules){ .options = options };
	modules->finder = finder_new(&(struct finder_options){
		options->sysroot, options->search, options->flags & UNSPOOL_NO_DEBUGINFOD });
	TRY_ALLOC(modules->finder);
	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		TRY_ALLOC(add_module(modules, &always[i], i));
	if (options->kallsyms)
		TRY(kernel_read_kallsyms(options->kallsyms, &modules->given_kallsyms));
	if (options->vmlinux)
		TRY(finder_open_path(modules->finder, options->vmlinux, &modules->given_vmlinux));
	return guests_read_options(modules);
}

void modules_free(struct modules *modules)
{
	vec_for_each(module, &modules->all)
		symbols_free(&(*module)->carried);
	vec_for_each(jit, &modules->jits)
		jit_free(*jit);
	vec_free(&modules->jits);
	table_free(&modules->jit_table);
	vec_for_each(kernel, &modules->kernels)
		kernel_free(*kernel);
	vec_free(&modules->all);
	vec_free(&modules->kernels);
	table_free(&modules->table);
	strings_free(&modules->strings);
	kallsyms_free(modules->given_kallsyms);
	kallsyms_free(modules->guest_kallsyms);
	text_free(&modules->guest_modules);
	finder_free(modules->finder);
}

static bool has_no_file(const char *path)
{
	return !path[0] || path[0] == '[' || same_string(path, "//anon") ||
	       starts_with(path, "/dev/zero") || starts_with(path, "/anon_hugepage") ||
	       starts_with(path, "/SYSV") || starts_with(path, "/memfd:") ||
	       starts_with(path, "/dev/ashmem") || jit_is_dump_path(path);
}

static enum module_kind kind_of(const struct map *map)
{
	// FreeBSD's kernel and its modules are files like any other.
	switch (map->anchor ? MAP_USER : map->kind) {
	case MAP_KERNEL_IMAGE:
		return MODULE_KERNEL_IMAGE;
	case MAP_KERNEL_MODULE:
		return MODULE_KERNEL_MODULE;
	case MAP_KERNEL_SYMBOL:
		return MODULE_KERNEL_SYMBOL;
	default:
		if (starts_with(map->path, "[vdso"))
			return MODULE_VDSO;
		// A program can be run from a memfd, and then the kernel can note its id.
		if (starts_with(map->path, "/memfd:") && map->identity &&
		    map->identity->build_id.size)
			return MODULE_FILE;
		return has_no_file(map->path) ? MODULE_ANONYMOUS : MODULE_FILE;
	}
}

// Paths are interned, so their pointers compare.
static bool is_same_module(const struct module *a, const struct module *b)
{
	const struct file_identity *x = &a->identity, *y = &b->identity;
	return a->path == b->path && a->kind == b->kind && a->kernel == b->kernel &&
	       a->inherited == b->inherited && a->load_address == b->load_address &&
	       same_string(a->reference, b->reference) &&
	       (a->kind != MODULE_ANONYMOUS || a->pid == b->pid) && x->inode == y->inode &&
	       x->host_paths == y->host_paths && x->device == y->device &&
	       x->generation == y->generation &&
	       memcmp(&x->build_id, &y->build_id, sizeof x->build_id) == 0;
}

static uint64_t hash_of(const struct module *module)
{
	uint64_t hash = hash_bytes(&module->identity.build_id, sizeof module->identity.build_id);
	hash = hash_mix(hash_mix(hash, (uintptr_t)module->path), module->identity.inode);
	hash = hash_mix(hash_mix(hash, module->identity.generation), module->load_address);
	return module->kind == MODULE_ANONYMOUS ? hash_mix(hash, module->pid) : hash;
}

// The file may be gone by the time that a sample needs it.
static void open_held_file(struct module *module, const char *open_path)
{
	struct binary *binary = finder_open_held(module->modules->finder, open_path, module->path,
						 &module->identity.build_id);
	if (binary && once_begin(&module->binary_once)) {
		module->binary = binary;
		module->found = FIND_OK;
		once_end(&module->binary_once);
	}
}

static struct module *find_module(const struct modules *modules, const struct module *wanted)
{
	table_for_each_match(id, &modules->table, hash_of(wanted))
		if (is_same_module(modules->all.at[id], wanted))
			return modules->all.at[id];
	return NULL;
}

static struct module *make_module(struct modules *modules, struct module *wanted)
{
	bool is_generated = wanted->kind == MODULE_ANONYMOUS && wanted->pid != -1;
	if (is_generated && !(wanted->jit = jit_for_process(modules, wanted->kernel, wanted->pid)))
		return NULL;
	return wanted->path && add_module(modules, wanted, hash_of(wanted))
		       ? *vec_last(&modules->all)
		       : NULL;
}

// Another thread may be looking for the file, if a sample has touched its data.
static void note_code_map(struct module *module, int32_t pid, const struct map *map)
{
	waiting_lock(&module->binary_once.lock);
	if (!once_is_done(&module->binary_once)) {
		module->pid = pid;
		module->code_start = map->start;
		module->code_size = map->size;
		module->code_offset = map->offset;
	}
	pthread_mutex_unlock(&module->binary_once.lock);
}

struct module *modules_for_map(struct modules *modules, struct kernel *kernel, int32_t pid,
			       const struct map *map)
{
	struct module wanted = {
		.kind = kind_of(map),
		.is_kernel = map->kind != MAP_USER,
		.path = strings_intern(&modules->strings, *map->path ? map->path : "//anon"),
		.pid = pid,
		.reference = map->reference,
		.load_address = map->kind == MAP_KERNEL_MODULE ? map->start : 0,
		.kernel = kernel,
	};
	// Generated code is each process's own; nameless data is all alike.
	if (wanted.kind == MODULE_ANONYMOUS)
		wanted.pid = map->is_data && !jit_is_dump_path(map->path) ? -1 : pid;
	else if (map->identity)
		wanted.identity = *map->identity;
	struct module *module = find_module(modules, &wanted);
	if (!module && (module = make_module(modules, &wanted)) && map->open_path &&
	    (module->kind == MODULE_FILE || module->kind == MODULE_VDSO))
		open_held_file(module, map->open_path);
	if (module && module->kind == MODULE_FILE && !module->code_size && !map->is_data &&
	    !map->anchor)
		note_code_map(module, pid, map);
	if (module && module->kind == MODULE_KERNEL_MODULE)
		kernel_note_module(kernel, module);
	return module;
}

struct module *modules_inherit(struct module *parents, int32_t pid)
{
	struct module wanted = {
		.kind = MODULE_ANONYMOUS,
		.path = parents->path,
		.pid = pid,
		.kernel = parents->kernel,
		.inherited = parents,
	};
	struct module *known = find_module(parents->modules, &wanted);
	return known ? known : make_module(parents->modules, &wanted);
}

void modules_set_build_id(struct modules *modules, const struct kernel *kernel, const char *path,
			  const struct build_id *id)
{
	vec_for_each(each, &modules->all) {
		struct module *module = *each;
		if (module->kernel != kernel || module->identity.build_id.size ||
		    !same_string(module->path, path))
			continue;
		pthread_mutex_lock(&module->binary_once.lock);
		if (!once_is_done(&module->binary_once))
			module->identity.build_id = *id;
		pthread_mutex_unlock(&module->binary_once.lock);
	}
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
		.map_offset = module->code_offset,
		.began = kernel->origin->began,
		.finished = kernel->origin->finished,
		.is_from_this_machine = is_here,
		.is_from_elsewhere = !is_here && (is_guest || kernel->origin->hostname),
		.needs_build_id = is_guest && !kernel->root,
	};
}

static enum find_result find_binary(struct module *module)
{
	struct finder *finder = module->modules->finder;
	const struct build_id *id = &module->identity.build_id;
	if (module->kind == MODULE_VDSO) {
		bool is_like_ours = !id->size && same_string(module->path, "[vdso]") &&
				    kernel_is_running(module->kernel);
		enum find_result found =
			finder_find_vdso(finder, id, is_like_ours, &module->binary);
		bool was_ours = same_string(module->path, "[vdso]") &&
				kernel_is_on_this_machine(module->kernel);
		return found != FIND_OK && was_ours ? FIND_CHANGED : found;
	}
	if (module_is_linux_kernel(module))
		return kernel_find_file(module);
	if (module->kind != MODULE_FILE)
		return FIND_MISSING;
	struct wanted_file wanted = wanted_for(module);
	if (module->identity.host_paths || module->kernel->origin->is_freebsd)
		return foreign_find(module, wanted, &module->binary);
	return finder_find(finder, &wanted, &module->binary);
}

struct binary *module_binary(struct module *module)
{
	if (once_begin(&module->binary_once)) {
		module->found = find_binary(module);
		once_end(&module->binary_once);
	}
	return module->binary;
}

enum find_result module_find_result(struct module *module)
{
	if (module->packed && module->packed->outcome && !packed_awaits_file(module->packed))
		return packed_outcome(module->packed, FIND_MISSING);
	if (module_binary(module))
		return FIND_OK;
	return module->packed ? packed_outcome(module->packed, module->found) : module->found;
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
		for (uint64_t page = 4 * KIB; page <= 64 * KIB; page *= 4) {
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
	if (elf_address_of_offset(elf, offset, address) ||
	    address_by_code_map(module, elf, offset, address))
		return binary;
	*address = offset - ZERO_FILLED_OFFSET;
	return *address < ZERO_FILLED_OFFSET ? binary : NULL;
}

void modules_warn(const struct modules *modules, const struct notifier *notifier)
{
	CLEANUP(strings_free) struct strings told = { 0 };
	vec_for_each(each, &modules->all) {
		struct module *module = *each;
		if (!module->is_sampled || !once_is_done(&module->binary_once) ||
		    module->found != FIND_CHANGED || module->kind == MODULE_KERNEL_IMAGE ||
		    strings_find(&told, module->path) != NONE)
			continue;
		strings_add(&told, module->path);
		notify_warning(notifier, "%s has changed since the recording, so it is not used",
			       module->path);
	}
	finder_warn(modules->finder, notifier);
}
