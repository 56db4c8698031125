// Modules: the things that a recording says were mapped, and what we can learn about each.
//
// A place in code is (module, offset), which is the same in every process that maps the module. One
// thread adds modules; any thread may use those that it was handed.
#pragma once

#include <unspool/recording.h>

#include "base/strings.h"
#include "binary/find/finder.h"
#include "model/input.h"

// Zero-filled variables are in no file. Their offsets are this plus the binary's own address.
#define ZERO_FILLED_OFFSET (UINT64_C(1) << 40)

struct module {
	// These are read for every frame, and so lie together.
	uint32_t id;
	enum module_kind kind;
	bool is_kernel;
	struct once binary_once;
	struct binary *binary;
	struct jit *jit; // Generated code has its process's. It is NULL for data.

	const char *path;  // This is as it was recorded.
	const char *label; // This stands in for a missing name, as in "[libc.so.6]".
	struct file_identity identity;
	int32_t pid; // This process mapped it first.
	const char *reference;
	uint64_t load_address;
	struct kernel *kernel; // It ran under this kernel.
	struct modules *modules;
	bool is_sampled;     // It has had a frame in a profile.
	bool is_matched;     // A filter has looked at the name of a frame of it.
	bool is_kept;	     // The sweep that is under way leaves it: see machine/sweep.h.
	uint64_t sampled_at; // A live recording last had a new frame of it then.
	const struct table_module *table; // Its names came with the input, unless this is NULL.
	// These are the first map of a file's code. The size is 0 until there is one.
	uint64_t code_start, code_size, code_offset;
	uint64_t zip_offset;	 // This tells apart the libraries in one zip.
	uint64_t first_map_time; // This is 1 if that was before the recording.

	// These are for a kernel's image or module.
	uint64_t base; // This is the binary's address for offset 0.
	struct once listed_once;
	bool is_listed; // The kernel's list of symbols has it as it was recorded.

	// These are for generated code.
	struct module *inherited;   // The same memory was this in the parent. It may be NULL.
	struct jit_dump_file *dump; // This is set if the module is a jitdump.

	// These two are of a file in a live recording: see held.h.
	struct held_file *held;
	uint64_t version;

	struct once embedded_once;
	enum find_result found;
	// These say how its return addresses fit its binary: see symbolize/returns.h.
	uint8_t returns_seen, returns_after_calls, returns_astray;
	_Atomic bool is_refuted;
	struct symbols embedded;
	bool trusts_embedded;
};

// FreeBSD's kernel is a file like any other.
static inline bool module_is_linux_kernel(const struct module *module)
{
	return module->kind == MODULE_KERNEL_IMAGE || module->kind == MODULE_KERNEL_MODULE;
}

static inline enum language module_language(const struct module *module)
{
	return module->table ? module->table->language : LANGUAGE_NATIVE;
}

struct modules {
	const struct unspool_open_opts *options;
	unsigned detail; // This is the most `enum detail` that names will be asked in.
	struct finder *finder;
	// What the options name: the host's files, and the default guest's.
	struct kallsyms *given_kallsyms, *guest_kallsyms;
	struct binary *given_vmlinux, *guest_vmlinux;
	struct text guest_modules;

	VEC(struct module *) all; // The index is the id.
	VEC(uint32_t)
	spare_ids; // Their modules were freed, and are blank until they are used again.
	struct table table;
	VEC(struct kernel *) kernels;
	VEC(struct jit *) jits;
	struct table jit_table;
	struct holdings *holdings; // It is NULL until a file is held.
	struct strings
		strings; // A sweep moves those that modules and threads have, and frees the rest.
	struct arena arena;
};

// `options` has to outlive the modules, which must not move. Free them even after a failure.
struct unspool_error *modules_init(struct modules *modules, const struct unspool_open_opts *options)
	MUST_CHECK;
void modules_free(struct modules *modules);

// The module that `map` puts in process `pid` at `time`, which may be 0. It is made if it is new;
// NULL if memory ran out.
struct module *modules_for_map(struct modules *modules, struct kernel *kernel, int32_t pid,
			       uint64_t time, const struct map *map);
// The module for one of an input's name table; NULL if memory ran out.
struct module *modules_for_table(struct modules *modules, struct kernel *kernel,
				 const struct table_module *table);
// The module that generated code becomes in a child process; NULL if memory ran out.
struct module *modules_inherit(struct module *parents, int32_t pid);
// Frees each module that is not `is_kept`, and clears that mark. The strings of the rest move to
// `strings`. False if memory ran out.
bool modules_free_unkept(struct modules *modules, struct strings *strings) MUST_CHECK;
// Gives an id to the modules of that path that have none, unless they are in use already.
void modules_set_build_id(struct modules *modules, const struct kernel *kernel, const char *path,
			  const struct build_id *id);

// files.c

// Warns of each sampled module whose file was refused or is in doubt, and of all else that the
// finder met.
void modules_warn(const struct modules *modules, const struct notifier *notifier);

// Leaves the finder the warning of a module that is about to be freed, if it has one.
void module_note_if_refused(const struct module *module);

// NULL if it has none, or none that can be trusted; `found` then says which.
struct binary *module_binary(struct module *module);
// Whether its binary is used for want of evidence against it.
bool module_is_unproven(struct module *module);
// Whether its names come from the right file. Those from a name table can do so without it.
enum find_result module_find_result(struct module *module);
// The binary and its own address for an offset; NULL if there is none.
struct binary *module_address_of(struct module *module, uint64_t offset, uint64_t *address);
