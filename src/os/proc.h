// What /proc tells of a running process.
#pragma once

#include "base/clock.h"
#include "base/text.h"

// Appends /proc/PID/FILE. Returns 0 or an errno value.
int proc_read(int32_t pid, const char *file, struct text *contents) MUST_CHECK;
// How far a process's CLOCK_MONOTONIC or CLOCK_BOOTTIME is ahead of the kernel's, which it is in a
// time namespace. `pid` is 0 for ourselves. False if that cannot be read.
bool proc_clock_offset(int32_t pid, clockid_t clock, int64_t *offset);
// The time by one of those two clocks as the kernel has it, and so as it dates perf events.
uint64_t kernel_time_by(clockid_t clock);
// In nanoseconds since this machine started. False if there is no such process.
bool proc_start_time(int32_t pid, uint64_t *time);
// Gives the same number for as long as a waiting thread does not run. It is 0 if the thread is not
// waiting.
uint64_t proc_rest_mark(int32_t pid, int32_t tid);
// The number that the process knows itself by, which is another in a container.
int32_t proc_own_pid(int32_t pid);
