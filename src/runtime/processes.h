// The processes of a live recording that have a runtime, and the stacks of their samples.
#pragma once

#include "machine/system.h"

struct runtime_processes;

// Both arguments have to outlive it. NULL if memory ran out.
struct runtime_processes *runtime_processes_new(struct input *input, struct system *system);
void runtime_processes_free(struct runtime_processes *all);

// Takes each event but samples, once the system has. False if memory ran out.
bool runtime_processes_follow(struct runtime_processes *all, const struct event *event) MUST_CHECK;
// This is a transform's `sweep`. It may empty the input's name table.
bool runtime_processes_sweep(struct runtime_processes *all, uint64_t time) MUST_CHECK;
// If the sample is of an attached process, this gives it a resolved stack that is in `arena`. False
// if memory ran out.
bool runtime_processes_resolve(struct runtime_processes *all, struct event *event,
			       struct arena *arena) MUST_CHECK;
