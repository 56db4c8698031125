// What a trace does not say itself: which thread ran when, and what code it had where.
//
// It is gathered from all of a recording before decoding starts. From then on nothing changes it,
// so any part of the trace can be decoded on any thread.
#pragma once

#include "machine/system.h"

// The time of a trace that has none.
#define TIME_UNKNOWN UINT64_MAX
#define CR3_UNKNOWN UINT64_MAX
// The bits below are flags, which differ between a kernel's word on a cr3 and the CPU's.
#define CR3_PAGE_MASK (~UINT64_C(0xfff))

struct space_version {
	uint64_t since;
	struct space space;
};

// A process from one exec to the next.
struct program {
	const char *name; // may be NULL
	// A Fuchsia load log says where a file was loaded, but not what its file offsets are. The
	// offsets of such mappings count from the load bias.
	bool maps_by_bias;
	VEC(struct space_version) versions; // in time order; never empty
};

// A thread while it runs one program.
struct traced_thread {
	uint32_t number;
	int32_t pid, tid;
	const char *comm, *name; // the last that it had; may be NULL
	struct program *program;
	uint64_t since;
	struct traced_thread *earlier, *later; // with the same tid
};

struct turn {
	uint64_t since;
	const struct traced_thread *thread;
};

struct cpu_turns {
	int32_t cpu;
	uint64_t idle_since; // as far as the recorded threads go; 0 while one runs
	VEC(struct turn) turns;
};

struct cr3_owner {
	uint64_t cr3;
	uint64_t until; // in TSC ticks
	const struct traced_thread *thread;
};

struct code_patch {
	uint64_t time, address;
	struct bytes before, after;
};

struct patched_byte {
	uint64_t address;
	uint32_t patch;
};

struct sideband {
	struct system *system;
	struct arena arena;
	VEC(struct traced_thread *) threads;
	VEC(struct traced_thread *) latest; // for each tid
	struct table latest_table;
	VEC(struct program *) programs;
	struct program *everywhere;		    // the kernel, and images that the user gave
	const struct traced_thread *default_thread; // runs when nothing says who does
	VEC(struct cpu_turns) cpus;
	struct table cpu_table;
	VEC(struct cr3_owner) owners; // by cr3, then time
	VEC(struct code_patch) patches;
	VEC(struct patched_byte) patched; // by address, then patch
};

// Those that return bool or a pointer fail only if memory runs out.

// Free it even after a failure, and before the system.
bool sideband_init(struct sideband *sideband, struct system *system) MUST_CHECK;
void sideband_free(struct sideband *sideband);
// Takes any event, after the system has.
bool sideband_note(struct sideband *sideband, const struct event *event) MUST_CHECK;
// The thread that has that number now. It is made up if there is none.
struct traced_thread *sideband_thread(struct sideband *sideband, int32_t pid, int32_t tid);
bool sideband_finish(struct sideband *sideband) MUST_CHECK;

// lookup.c. The times in a trace lag behind the true ones, by up to the time between its
// timing packets. So what is not there at a time is looked for in what came next.

static inline bool is_kernel_address(uint64_t address)
{
	return address >> 63;
}

// NULL if no thread is known to have run there.
const struct cpu_turns *sideband_cpu(const struct sideband *sideband, int32_t cpu);
// NULL if there is none.
struct traced_thread *sideband_find_thread(const struct sideband *sideband, int32_t tid);
// The index of the turn at that time.
size_t turn_at(const struct cpu_turns *cpu, uint64_t time);
// Of `thread` and the others with its tid, the one that would run `address` at that time.
const struct traced_thread *thread_running(const struct traced_thread *thread, uint64_t time,
					   uint64_t address);
// NULL if it has none, or if it had several and `ticks` is 0.
const struct traced_thread *sideband_cr3_owner(const struct sideband *sideband, uint64_t cr3,
					       uint64_t ticks);
// The first address from this one on that any patch has; UINT64_MAX if there is none.
uint64_t sideband_next_patched(const struct sideband *sideband, uint64_t address);
// The kernel's byte as the last of its first `generation` patches left it, or else as the next one
// found it. -1 if no patch tells.
int sideband_patched_byte(const struct sideband *sideband, uint32_t generation, uint64_t address);

// The index of the version at that time.
size_t program_version_at(const struct program *program, uint64_t time);
// NULL if neither that version nor a later one has code there.
const struct mapping *program_find(const struct program *program, size_t version, uint64_t address);
