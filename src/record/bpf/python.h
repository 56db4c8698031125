// Tells the program which processes run CPython. The reader's thread would learn that too late.
#pragma once

#include "model/event.h"
#include "record/bpf/load.h"

// If the map is of an interpreter that we can read, samples of the process list its frames from now
// on. The program itself sees to forks, execs and exits. Any thread may call this.
void watch_if_python(const struct loaded_program *program, int32_t pid, const struct map *map);
// The same for each map that the process has now.
void watch_if_running_python(const struct loaded_program *program, int32_t pid);
