// The recorded system as of the last event applied: its machines, processes and threads.
#pragma once

#include "machine/module/module.h"
#include "machine/space.h"

// Threads stay for this many further exits, since samples can come after the exit record.
#define EXITED_THREADS_KEPT 2048

struct machine {
	int32_t id;
	struct kernel *kernel;
	struct space kernel_space;
};

struct process {
	int32_t pid;
	uint32_t holders;
	const char *name; // may be NULL
	uint64_t started; // when it was forked; if that was not recorded, its first exec, or else 0
	uint64_t last_tick; // The binaries that it uses were last looked at then.
	struct space space;
	// Until the kernel starts the new program, the saved user registers are still the old
	// one's.
	struct space space_before_exec;
};

struct thread {
	int32_t machine, tid;
	struct process *process; // NULL in a free slot
	const char *comm, *name; // may be NULL; see enum name_scope
	uint64_t exit_number;	 // 0 while it lives
	uint64_t missed_at;	 // This machine no longer had it then. It is 0 until that is seen.
	// For the user of the system to keep something in. NONE at first, and after a change of
	// name.
	uint32_t tag;
	const char *tagged_process_name;
};

struct system {
	struct modules *modules;
	const struct origin *origin;
	struct space_pool spaces;
	VEC(struct machine) machines; // the host first
	struct table machine_table;
	VEC(struct thread) threads;
	VEC(uint32_t) free_threads;
	struct table thread_table;
	uint32_t exited[EXITED_THREADS_KEPT];
	uint64_t exit_count;
	int32_t kept_pid; // is never forgotten
};

// Both arguments have to outlive the system. NULL if memory ran out.
struct system *system_new(struct modules *modules, const struct origin *origin);
void system_free(struct system *system);

// Takes any event; most kinds change nothing. False if memory ran out.
bool system_apply(struct system *system, const struct event *event) MUST_CHECK;

// The first sample dates the maps that were there before the recording, which have no time.
void system_note_sample_time(struct system *system, uint64_t time);

// For a live recording of this machine, whose events have been applied up to `time`. It forgets the
// threads that an earlier call found gone, also if the records of their exits were lost.
void system_forget_the_gone(struct system *system, uint64_t time);

// Pointers to machines and threads hold until the next call that changes the system.

// A guest that the recording never described is the default guest. NULL if memory ran out.
struct machine *system_machine(struct system *system, int32_t id);
// Threads come into being when first mentioned, since records get lost. NULL if memory ran out.
struct thread *system_thread(struct system *system, int32_t machine, int32_t pid, int32_t tid);
bool system_has_thread(const struct system *system, int32_t machine, int32_t tid);
// NULL if there is none.
struct process *system_find_process(const struct system *system, int32_t machine, int32_t pid);

struct number_name {
	char text[16];
};

// Gives the name; or, for a thread or a process that the recording never named, what perf calls it.
const char *name_or_number(const char *name, int32_t number, struct number_name *buffer);
