#include "machine/module/module.h"

#include "base/work.h"
#include "binary/elf/zip.h"
#include "machine/guests.h"
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "machine/module/held.h"

static struct module blank_module(struct modules *modules, uint32_t id)
{
	return (struct module){ id, MODULE_UNKNOWN, .path = "", .label = "", .modules = modules };
}

// NULL if memory ran out.
static struct module *take_spare(struct modules *modules)
{
	if (modules->spare_ids.count)
		return modules->all.at[modules->spare_ids.at[--modules->spare_ids.count]];
	struct module *module = ARENA_NEW(&modules->arena, struct module);
	if (module)
		*module = blank_module(modules, modules->all.count);
	return module && vec_push(&modules->all, module) ? module : NULL;
}

// NULL if memory ran out.
static struct module *add_module(struct modules *modules, struct module model)
{
	if (!model.label)
		model.label = model.path[0] == '[' ? model.path
						   : arena_format(&modules->strings.arena, "[%s]",
								  base_name(model.path));
	struct module *module = model.label ? take_spare(modules) : NULL;
	if (!module)
		return NULL;
	model.id = module->id;
	model.modules = modules;
	*module = model;
	return module;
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
		TRY_ALLOC(add_module(modules, always[i]));
	if (options->kallsyms)
		TRY(kernel_read_kallsyms(options->kallsyms, &modules->given_kallsyms));
	if (options->vmlinux)
		TRY(finder_open_path(modules->finder, options->vmlinux, &modules->given_vmlinux));
	return guests_read_options(modules);
}

static void free_parts(struct module *module)
{
	held_free_file(module);
	symbols_free(&module->embedded);
}

void modules_free(struct modules *modules)
{
	vec_for_each(module, &modules->all)
		free_parts(*module);
	held_free(modules);
	vec_for_each(jit, &modules->jits)
		jit_free(*jit);
	vec_free(&modules->jits);
	table_free(&modules->jit_table);
	vec_for_each(kernel, &modules->kernels)
		kernel_free(*kernel);
	vec_free(&modules->all);
	vec_free(&modules->spare_ids);
	vec_free(&modules->kernels);
	table_free(&modules->table);
	strings_free(&modules->strings);
	arena_free(&modules->arena);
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
	       a->table == b->table && a->inherited == b->inherited &&
	       a->load_address == b->load_address && a->version == b->version &&
	       a->zip_offset == b->zip_offset && same_string(a->reference, b->reference) &&
	       (a->kind != MODULE_ANONYMOUS || a->pid == b->pid) && x->inode == y->inode &&
	       x->host_paths == y->host_paths && x->device == y->device &&
	       x->generation == y->generation &&
	       memcmp(&x->build_id, &y->build_id, sizeof x->build_id) == 0;
}

static uint64_t hash_of(const struct module *module)
{
	uint64_t hash = hash_bytes(&module->identity.build_id, sizeof module->identity.build_id);
	hash = hash_mix(hash_mix(hash, (uintptr_t)module->path), module->identity.inode);
	hash = hash_mix(hash_mix(hash, module->identity.generation),
			module->load_address + module->zip_offset);
	return hash_mix(hash,
			module->kind == MODULE_ANONYMOUS ? (uint64_t)module->pid : module->version);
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
	struct module *module = wanted->path ? add_module(modules, *wanted) : NULL;
	return module && table_add(&modules->table, hash_of(module), module->id) ? module : NULL;
}

static bool move_module(struct module *module, struct strings *strings)
{
	const char *path = strings_intern(strings, module->path);
	const char *label = strings_intern(strings, module->label);
	if (!path || !label)
		return false;
	module->path = path;
	module->label = label;
	// Only those that a map has made are ever looked for.
	return !module->kernel || module->table ||
	       table_add(&module->modules->table, hash_of(module), module->id);
}

// The lowest ids are used first, which keeps the tables short that others index by them.
bool modules_free_unkept(struct modules *modules, struct strings *strings)
{
	modules->spare_ids.count = 0;
	if (!vec_reserve(&modules->spare_ids, modules->all.count))
		return false;
	held_drop_unkept(modules);
	table_free(&modules->table);
	bool is_done = true;
	for (size_t id = modules->all.count; id--;) {
		struct module *module = modules->all.at[id];
		if (module->is_kept) {
			module->is_kept = false;
			is_done &= move_module(module, strings);
			continue;
		}
		module_note_if_refused(module);
		free_parts(module);
		*module = blank_module(modules, id);
		modules->spare_ids.at[modules->spare_ids.count++] = id;
	}
	return is_done;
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
			       uint64_t time, const struct map *map)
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
	if (wanted.kind == MODULE_FILE && jit_is_runtime_file(kernel, pid, map))
		wanted.kind = MODULE_ANONYMOUS;
	// Generated code is each process's own; nameless data is all alike.
	if (wanted.kind == MODULE_ANONYMOUS)
		wanted.pid = map->is_data && !jit_is_dump_path(map->path) ? -1 : pid;
	else if (map->identity)
		wanted.identity = *map->identity;
	if (map->has_file && wanted.kind == MODULE_FILE && !wanted.identity.build_id.size)
		wanted.version = held_version_at(map->file, map->was_there ? 0 : time);
	if (wanted.kind == MODULE_FILE && is_zip_path(map->path))
		wanted.zip_offset = map->offset;
	struct module *module = find_module(modules, &wanted);
	module = module ? module : make_module(modules, &wanted);
	if (module && map->has_file && (module->kind == MODULE_FILE || module->kind == MODULE_VDSO))
		held_take(module, pid, map);
	if (module && module->kind == MODULE_FILE && !module->code_size && !map->is_data &&
	    !map->anchor)
		note_code_map(module, pid, map);
	if (module && module->kind == MODULE_KERNEL_MODULE)
		kernel_note_module(kernel, module);
	return module;
}

struct module *modules_for_table(struct modules *modules, struct kernel *kernel,
				 const struct table_module *table)
{
	struct module wanted = {
		.kind = table->kind,
		.is_kernel = table->is_kernel,
		.path = strings_intern(&modules->strings, table->path),
		.label = table->label,
		.identity.build_id = table->build_id,
		.pid = table->pid,
		.reference = table->reference,
		.load_address = table->load_address,
		.kernel = kernel,
		.table = table,
	};
	// A perf map that came too late for the table may name the rest of its generated code.
	if (wanted.kind == MODULE_ANONYMOUS && wanted.pid > 0 && !jit_is_dump_path(table->path) &&
	    !(wanted.jit = jit_for_process(modules, kernel, wanted.pid)))
		return NULL;
	return wanted.path ? add_module(modules, wanted) : NULL;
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
	work_add(modules->all.count * (1 + strlen(path) / 64));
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
