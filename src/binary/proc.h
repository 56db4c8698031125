// What /proc tells of a running process.
#pragma once

#include "base/text.h"

// Appends /proc/PID/FILE. Returns 0 or an errno value.
int proc_read(int32_t pid, const char *file, struct text *contents) MUST_CHECK;
// In nanoseconds since this machine started. False if there is no such process.
bool proc_start_time(int32_t pid, uint64_t *time);
// The number that the process knows itself by, which is another in a container.
int32_t proc_own_pid(int32_t pid);
