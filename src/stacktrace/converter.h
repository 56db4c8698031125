// The processes of a capture that is still being written, and the unwinding of their stack dumps.
//
// Maps come from the frames so far. Where those fall short, they come from /proc, if the process is
// still there.
#pragma once

#include <sys/utsname.h>
#include <unspool/stacktrace.h>

#include "machine/system.h"
#include "source/sysprof/frames.h"
#include "unwind/unwind.h"

// From best to worst, as eu-stacktrace ranks them.
enum unwind_method {
	METHOD_NONE,
	METHOD_INITIAL,
	METHOD_EH_FRAME,
	METHOD_DEBUG_FRAME,
	METHOD_FRAME_POINTER,
};

struct sampled_process {
	uint64_t pid; // the key that they are sorted by at the end
	const char *comm;
	uint64_t samples, lost, most_frames;
	enum unwind_method last_method, worst_method;
	int32_t leader; // of a thread; 0 if unknown
	bool has_recorded_maps, has_looked_for_name, has_exited;
	bool is_stale; // it may have run another program since /proc was read
	unsigned proc_reads;
	uint64_t next_proc_read; // by the monotonic clock
};

#define METHOD_CACHE_SIZE 4096

struct converter {
	bool swap;
	struct utsname host;
	struct origin origin;
	struct modules modules;
	struct system *system;
	struct unwinder *unwinder;
	struct frame_list frames; // of the last stack
	enum stack_end end;
	struct arena arena;
	VEC(struct sampled_process) processes;
	struct table process_table;
	struct strings comms;
	uint64_t exits_since_sweep;
	struct {
		uint64_t offset;
		uint32_t module;
		enum unwind_method method;
	} methods[METHOD_CACHE_SIZE];
};

// `files` has to outlive the converter. Free `*out` even after a failure.
struct unspool_error *converter_new(const struct unspool_open_opts *files, bool is_big_endian,
				    struct converter **out) MUST_CHECK;
void converter_free(struct converter *converter);

// Learns what it can from a frame that is no stack dump. False if memory ran out.
bool converter_observe(struct converter *converter, struct sysprof_frame frame) MUST_CHECK;
// Fills in `frames` and `end`. NULL if the dump has too few registers, or memory ran out.
const struct sampled_process *converter_unwind(struct converter *converter, int32_t pid,
					       const struct sysprof_stack *stack);
// Tells of each process. The converter takes no more frames after this.
bool converter_summarise(struct converter *converter, const struct unspool_stacktrace_opts *options)
	MUST_CHECK;
