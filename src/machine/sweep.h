// A sweep frees the modules that nothing refers to any more, with their binaries, their processes'
// generated code and their strings. Whatever runs for ever needs one now and then.
//
// It keeps what any address space maps, and what module_keep() was called for since the last one.
// The ids and addresses of the others are used again, so caches that know modules by either have to
// be emptied. No other thread may use a module meanwhile.
#pragma once

#include "machine/system.h"

void module_keep(struct module *module);
// The system has to be the only one of its modules. Strings of modules and threads move, and names
// that were looked up before may be gone. False if memory ran out.
bool system_sweep(struct system *system) MUST_CHECK;
