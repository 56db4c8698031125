// The binaries of a live recording. Each is taken when a process maps it, since it may be deleted
// or written over a moment later, and is let go once no process has it. The names of its sampled
// frames are kept, and so is its layout.
//
// Names may be asked for on any thread. The rest is for the thread that adds modules.
#pragma once

#include "machine/system.h"

// Looks up a frame in a module's binary. `flags` are part of its key.
typedef void frame_lookup(struct module *module, uint64_t offset, unsigned flags,
			  struct symbolized *symbolized);

// Takes the file that a recorder has open for `map`, unless the module has its file already.
void held_take(struct module *module, int32_t pid, const struct map *map);
// Tells versions of a file apart that have no build id and the same inode: gives that which was
// mapped at `time`, or the present one if that is 0.
uint64_t held_version_at(int fd, uint64_t time);
// Frees the module's `held`, if it has one.
void held_free_file(struct module *module);
void held_free(struct modules *modules);

// Frees the names that were kept. Nothing may refer to them, and none may be being looked up.
void held_forget_names(struct modules *modules);

// These two are for a sweep. The first comes before the modules are freed that it does not keep.
void held_drop_unkept(struct modules *modules);
// Frees the symbols and debug information of the binaries that were not sampled since `time`.
void held_forget_idle_tables(struct modules *modules, uint64_t time);

// For a module with `held`. The strings last until they are forgotten.
void held_symbolize(struct module *module, uint64_t offset, unsigned flags,
		    struct symbolized *symbolized, frame_lookup *look_up);
void held_prepare(struct module *module);

// These three are for a tick, when no stack is being unwound. First find the binaries that are
// done with, then describe each frame in those, and then let go.

// Whether any module is now held_is_leaving().
bool held_find_unused(struct system *system);
bool held_is_leaving(const struct module *module);
void held_let_go(struct modules *modules);
