// What /proc says of running processes and of the kernel's settings.
#pragma once

#include "base/file.h"
#include "base/vec.h"

struct id_list {
	VEC(int32_t);
};

struct process_times {
	uint64_t user, system; // These are nanoseconds.
};

// These two append ids, and return false if memory ran out. A process that is gone has no threads.
bool list_processes(struct id_list *pids) MUST_CHECK;
bool list_threads(int32_t pid, struct id_list *tids) MUST_CHECK;
// Reads a file of /proc/PID/task/TID into `text` and returns its string, or NULL if it is gone.
char *read_thread_file(int32_t pid, int32_t tid, const char *name, struct text *text);
// Returns a number from /proc/PID/status, such as "Tgid", or -1 if there is none.
long process_status(int32_t pid, const char *key);
bool process_has_exited(int32_t pid);
// Reads the CPU time of a process and of the children that it has waited for. Returns false if it
// is gone.
bool process_times(int32_t pid, struct process_times *times);
// Returns a number from /proc/sys/kernel.
long kernel_setting(const char *name, long otherwise);
