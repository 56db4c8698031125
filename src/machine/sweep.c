#include "machine/sweep.h"

#include "base/sorted.h"
#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "machine/module/held.h"

void module_keep(struct module *module)
{
	for (; module && !module->is_kept; module = module->inherited) {
		module->is_kept = true;
		if (module->jit)
			jit_keep(module->jit);
	}
}

static void keep_what_is_mapped(const struct system *system)
{
	const struct modules *modules = system->modules;
	for (uint32_t id = 0; id <= MODULE_ID_UNKNOWN_KERNEL; id++)
		module_keep(modules->all.at[id]);
	vec_for_each(kernel, &modules->kernels)
		module_keep((*kernel)->image);
	space_pool_visit(&system->spaces, module_keep);
}

static bool move_name(struct strings *strings, const char **name)
{
	return !*name || (*name = strings_intern(strings, *name));
}

static bool move_names_of_threads(struct system *system, struct strings *strings)
{
	vec_for_each(thread, &system->threads) {
		thread->tag = NONE;
		if (thread->process &&
		    !(move_name(strings, &thread->comm) && move_name(strings, &thread->name) &&
		      move_name(strings, &thread->process->name)))
			return false;
	}
	return true;
}

// The finder has one binary for each file, which several modules may share.
static bool free_unused_binaries(const struct modules *modules)
{
	AUTO_VEC VEC(uint64_t) used = { 0 };
	if (!vec_reserve(&used, 2 + modules->kernels.count + modules->all.count))
		return false;
	used.at[used.count++] = (uintptr_t)modules->given_vmlinux;
	used.at[used.count++] = (uintptr_t)modules->guest_vmlinux;
	vec_for_each(kernel, &modules->kernels)
		used.at[used.count++] = (uintptr_t)(*kernel)->unmapped.binary;
	vec_for_each(module, &modules->all)
		if ((*module)->binary)
			used.at[used.count++] = (uintptr_t)(*module)->binary;
	return vec_sort_by_key(&used) && finder_keep_only(modules->finder, used.at, used.count);
}

bool system_sweep(struct system *system)
{
	struct modules *modules = system->modules;
	struct strings strings = { 0 };
	keep_what_is_mapped(system);
	held_forget_names(modules);
	bool is_done = modules_free_unkept(modules, &strings) && jit_free_unkept(modules) &&
		       move_names_of_threads(system, &strings) && free_unused_binaries(modules);
	strings_free(&modules->strings);
	modules->strings = strings;
	return is_done;
}
