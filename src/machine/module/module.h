// Modules: the things that a recording says were mapped, and what we can learn about each.
//
// A place in code is (module, offset), which is the same in every process that maps the module. One
// thread adds modules; any thread may use those that it was handed.
#pragma once

#include <unspool/recording.h>

#include "base/strings.h"
#include "binary/find/finder.h"
#include "model/input.h"

enum module_kind {
	MODULE_MARKER,	      // no code: its offsets are notes in a stack, such as why it ended
	MODULE_UNKNOWN,	      // what no map covers; offsets are addresses
	MODULE_FILE,	      // offsets are the file's
	MODULE_VDSO,	      //
	MODULE_ANONYMOUS,     // offsets are addresses, but in a jitdump, which has its own
	MODULE_KERNEL_IMAGE,  // offsets count from `reference`, or are addresses if it is NULL
	MODULE_KERNEL_MODULE, // offsets count from `load_address`
	MODULE_KERNEL_SYMBOL, // one generated function, whose name is `path`
};

// Zero-filled variables are in no file. Their offsets are this plus the binary's own address.
#define ZERO_FILLED_OFFSET (UINT64_C(1) << 40)

// The modules that are always there.
enum {
	MODULE_ID_MARKER,
	MODULE_ID_UNKNOWN,
	MODULE_ID_UNKNOWN_KERNEL,
};

struct module {
	uint32_t id;
	enum module_kind kind;
	bool is_kernel;
	const char *path;  // as recorded
	const char *label; // for an address with no name: "[libc.so.6]"
	struct file_identity identity;
	int32_t pid; // of the first process that mapped it
	const char *reference;
	uint64_t load_address;
	struct kernel *kernel; // that it ran under
	struct modules *modules;
	bool is_sampled;		    // it has a frame in the profile
	const struct packed_module *packed; // if a packed recording brought it, with its names
	// Of a file: the first map of its code. The size is 0 until there is one.
	uint64_t code_start, code_size, code_offset;
	uint64_t first_map_time; // 1 if that was before the recording

	// Of a kernel's image or module.
	uint64_t base; // the binary's address for offset 0
	struct once listed_once;
	bool is_listed; // the kernel's list has it as it was recorded

	// Of generated code.
	struct jit *jit;	    // its process's; NULL for data
	struct module *inherited;   // what the same memory was in the process's parent, or NULL
	struct jit_dump_file *dump; // if the module is a jitdump

	// These two are of a file in a live recording: see held.h.
	struct held_file *held;
	uint64_t version;

	struct once binary_once, embedded_once;
	struct binary *binary;
	enum find_result found;
	struct symbols embedded;
	bool trusts_embedded;
};

// FreeBSD's kernel is a file like any other.
static inline bool module_is_linux_kernel(const struct module *module)
{
	return module->kind == MODULE_KERNEL_IMAGE || module->kind == MODULE_KERNEL_MODULE;
}

struct modules {
	const struct unspool_open_opts *options;
	unsigned detail; // that names will be asked in
	struct finder *finder;
	// What the options name: the host's files, and the default guest's.
	struct kallsyms *given_kallsyms, *guest_kallsyms;
	struct binary *given_vmlinux, *guest_vmlinux;
	struct text guest_modules;

	VEC(struct module *) all; // by id
	struct table table;
	VEC(struct kernel *) kernels;
	VEC(struct jit *) jits;
	struct table jit_table;
	struct holdings *holdings; // It is NULL until a file is held.
	struct strings strings;
};

// `options` has to outlive the modules, which must not move. Free them even after a failure.
struct unspool_error *modules_init(struct modules *modules, const struct unspool_open_opts *options)
	MUST_CHECK;
void modules_free(struct modules *modules);

// The module that `map` puts in process `pid`, made if it is new; NULL if memory ran out.
struct module *modules_for_map(struct modules *modules, struct kernel *kernel, int32_t pid,
			       const struct map *map);
// The module that generated code becomes in a child process; NULL if memory ran out.
struct module *modules_inherit(struct module *parents, int32_t pid);
// Gives an id to the modules of that path that have none, unless they are in use already.
void modules_set_build_id(struct modules *modules, const struct kernel *kernel, const char *path,
			  const struct build_id *id);

// files.c

// Warns of each sampled module whose file was refused or is in doubt, and of all else that the
// finder met.
void modules_warn(const struct modules *modules, const struct notifier *notifier);

// NULL if it has none, or none that can be trusted; `found` then says which.
struct binary *module_binary(struct module *module);
// Whether its names come from the right file. A packed module's do without that file being here.
enum find_result module_find_result(struct module *module);
// The binary and its own address for an offset; NULL if there is none.
struct binary *module_address_of(struct module *module, uint64_t offset, uint64_t *address);

// module_names.c

// Does ahead of time the slow work that naming would start with. Fit for pool_hint().
void module_prepare(void *module);
// Fills in `symbolized`, whose `frames` the caller has set. The symbol's addresses become offsets.
void module_symbolize(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized);

// As demangle(), for a name that the module gave. One that is too long gets a warning.
void module_demangle(const struct module *module, const char *name, enum demangle_style style,
		     struct text *out);

enum name_gap {
	GAP_NO_MAP,
	GAP_BINARY_MISSING,
	GAP_BINARY_CHANGED,
	GAP_NO_SYMBOLS, // the file is at hand, but has no name for the place
	GAP_JIT_WITHOUT_MAP,
	GAP_KERNEL_HIDDEN, // from the recorder, or from us
	GAP_NO_KERNEL_SYMBOLS,
};

// Why module_symbolize() gave no name for a place in the module.
enum name_gap module_why_unnamed(struct module *module);
