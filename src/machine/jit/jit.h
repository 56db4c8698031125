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
	bool is_kept;		// This is as in a module.
	atomic_bool has_exited; // The recording says so.
	atomic_bool
		is_finished; // It went while we followed its files, and they have been read since.
	_Atomic(struct jit_dump_file *) dumps; // the one announced last

	struct once map_once;
	pthread_mutex_t map_lock;
	struct jit_map_file *map_file; // The lock guards it. It is NULL until a map is found.
	atomic_bool is_map_found;
	_Atomic(struct jit_map_part *) map; // the part read last
};

// These five are for the thread that adds modules.

// NULL if the process has mapped no generated code.
struct jit *jit_find(const struct modules *modules, const struct kernel *kernel, int32_t pid);
// Made if it is new; NULL if memory ran out.
struct jit *jit_for_process(struct modules *modules, struct kernel *kernel, int32_t pid);
// Tells when the process began, before any sample of its code. Only the first call counts.
void jit_note_start(struct jit *jit, uint64_t time);
void jit_note_exit(struct jit *jit);
// A runtime announces its jitdump by mapping it. False if memory ran out.
bool jit_announce_dump(struct module *module, uint64_t time) MUST_CHECK;

// These two are for a sweep. The first keeps the modules of its dumps too. The second is false if
// memory ran out.
void jit_keep(struct jit *jit);
bool jit_free_unkept(struct modules *modules) MUST_CHECK;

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

// The piece of a jitdump that was at an address of `memory` at that time, as if it were mapped.
bool jit_mapping_at(struct module *memory, uint64_t address, uint64_t time, struct mapping *found);

// As their namesakes in module.h, for anonymous modules.
void jit_prepare(struct module *module);
void jit_symbolize(struct module *module, uint64_t offset, struct symbolized *symbolized);
struct binary *jit_address_of(struct module *module, uint64_t offset, uint64_t *address);

// Reads what the runtimes of a live recording have written since, and lets go of the files of those
// that are gone. It is for the thread that adds modules.
void jit_follow_files(const struct modules *modules);
// False if what a runtime has yet to write could change the name of a place. Any thread may ask.
bool jit_name_is_final(const struct module *module, uint64_t offset);

// files.c

// Whether a file that a process maps as code is a runtime's own, which only its perf map can name.
bool jit_is_runtime_file(struct kernel *kernel, int32_t pid, const struct map *map);

// map.c

// The bounds of the function at an address, by the last line of the perf map that covers it.
bool jit_find_in_map(struct jit *jit, uint64_t address, struct symbol *symbol);
