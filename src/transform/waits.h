// Two events that no recorder has, made from context switches: the time that threads spent off the
// CPU, and that together with their time on it.
//
// The sample taken as a thread leaves the CPU is held back, and comes again as the thread returns,
// weighing the time between. So nothing further along has to know of these events.
#pragma once

#include "model/input.h"

#define OFF_CPU_EVENT "off-cpu"
#define WALL_EVENT "wall"
// This is the event of `perf record --off-cpu`, which comes ready-made.
#define PERF_OFF_CPU_EVENT "offcpu-time"

struct off_cpu;

// NULL if memory ran out.
struct off_cpu *off_cpu_new(struct input *input);
// Accepts NULL.
void off_cpu_free(struct off_cpu *off_cpu);

// As input_next(), with the samples of both events added. At the end, it fails if the recording
// lacks what they are made from.
struct unspool_error *off_cpu_next(struct off_cpu *off_cpu, struct arena *arena,
				   struct event *event) MUST_CHECK;
