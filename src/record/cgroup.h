// Control groups, and the containers that they stand for.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "record/process.h"

struct container_name {
	char text[64]; // This is empty outside a container.
};

// Takes a cgroup's folder, its path as /proc/PID/cgroup has it, or a container's id or name.
struct unspool_error *cgroup_find(const char *name, struct arena *arena, const char **folder)
	MUST_CHECK;
// Appends the processes in it and in the cgroups below it. False if memory ran out.
bool cgroup_list_processes(const char *folder, struct id_list *pids) MUST_CHECK;

// Gives the first 12 digits of a container's id, as its runtime shows it, or the name of an LXC or
// nspawn one. `cgroups` is the text of /proc/PID/cgroup. The innermost container counts.
struct container_name container_in(const char *cgroups);
// False if the process is gone.
bool container_of_process(int32_t pid, struct container_name *name);
