// The names of perf's events: "cycles:u", "cpu_core/cycles/P" or "sched:sched_switch".
#pragma once

#include "base/arena.h"

// These are the events of waits. The last two are the parts of the first.
#define OFF_CPU_EVENT "off-cpu"
#define WALL_EVENT "wall"
#define BLOCKED_EVENT "blocked"
#define RUNNABLE_EVENT "runnable"
// This has the stacks that woke threads, and weighs each by the wait that it ended.
#define WAKERS_EVENT "wakers"
#define WAKER_LABEL "waker"
// This is the event of `perf record --off-cpu`, which comes ready-made.
#define PERF_OFF_CPU_EVENT "offcpu-time"

// Whether `wanted` is the event's name, or is that without its modifiers or its PMU.
bool event_name_matches(const char *name, const char *wanted);
// Whether it is one of the four events of waits.
bool event_name_is_of_waits(const char *name);
// Whether both measure the same. How precisely they ask for it is up to the recorder.
bool event_names_agree(const char *a, const char *b);
// Names that agree have the same.
uint64_t event_name_hash(const char *name);

// A hybrid CPU has a PMU for each kind of core, and perf opens an event on each of them.

// Whether the two are one event on two kinds of core.
bool event_names_are_hybrid_pair(const char *a, const char *b);
bool event_name_has_pmu(const char *name);
// NULL if memory ran out.
const char *event_name_without_pmu(const char *name, struct arena *arena);

// The `enum sampled_modes` that its modifiers ask for.
unsigned event_name_modes(const char *name);
