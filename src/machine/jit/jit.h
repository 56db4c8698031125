// The code that processes generate, and the files in which their runtimes name it: a perf map, and
// jitdumps. While a recording is still being made, what gets added to these files is read too.
#pragma once

#include "machine/module/module.h"
#include "machine/space.h"

// Of one process.
struct jit {
	struct kernel *kernel;
	int32_t pid;
	// When the first process of that number that had such code began; 0 if that is unknown.
	_Atomic uint64_t started;
	bool is_dated;
	_Atomic(struct jit_dump_file *) dumps; // the one announced last

	struct once map_once;
	pthread_mutex_t map_lock;
	_Atomic(struct jit_map_part *) map; // the part read last
	bool is_map_cut;		    // at its limit
};

// These four are for the thread that adds modules.

// NULL if the process has mapped no generated code.
struct jit *jit_find(const struct modules *modules, const struct kernel *kernel, int32_t pid);
// Made if it is new; NULL if memory ran out.
struct jit *jit_for_process(struct modules *modules, struct kernel *kernel, int32_t pid);
// Tells when the process began, before any sample of its code. Only the first call counts.
void jit_note_start(struct jit *jit, uint64_t time);
// A runtime announces its jitdump by mapping it. False if memory ran out.
bool jit_announce_dump(struct module *module, uint64_t time) MUST_CHECK;

void jit_free(struct jit *jit);
bool jit_is_dump_path(const char *path);

// Whether what is at an address of the module depends on the time.
static inline bool jit_is_timed(const struct module *module)
{
	for (; module && module->jit && !module->dump; module = module->inherited)
		if (atomic_load_explicit(&module->jit->dumps, memory_order_acquire))
			return true;
	return false;
}

// The piece of a jitdump that was at an address of `module` at that time, as if it were mapped.
bool jit_mapping_at(struct module *module, uint64_t address, uint64_t time, struct mapping *found);

// As their namesakes in module.h, for anonymous modules.
void jit_prepare(struct module *module);
void jit_symbolize(struct module *module, uint64_t offset, struct symbolized *symbolized);
struct binary *jit_address_of(struct module *module, uint64_t offset, uint64_t *address);

// files.c. The caller frees these paths, which are NULL if there is no such file.

char *jit_locate_map(const struct jit *jit);
char *jit_locate_dump(const struct jit *jit, const char *recorded_path);
// As proc_clock_offset(). False if the process no longer lives.
bool jit_clock_offset(const struct jit *jit, int64_t *offset);

// map.c

void jit_read_map(struct jit *jit);
bool jit_find_in_map(struct jit *jit, uint64_t address, struct symbol *symbol);
void jit_free_map(struct jit *jit);
