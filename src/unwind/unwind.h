// From a sample to the frames of its stack: the recorder's chain, then the user stack unwound.
#pragma once

#include "machine/module/module.h"
#include "machine/space.h"

enum frame_flags {
	// The address is a return address, so the place is the call just before it.
	FRAME_RETURN = 1 << 0,
	FRAME_DATA = 1 << 1, // not code, but what a sample accessed
};

struct frame {
	uint64_t address; // at run time
	uint64_t offset;  // of that address in the module
	uint32_t module;
	uint16_t flags;
	// How far into the stack dump the frame's stack pointer is; 0 unless we unwound to it.
	uint16_t stack_offset;
};

struct frame_list {
	VEC(struct frame);
};

// Why a stack goes no further.
enum stack_end {
	END_ENTRY,    // we followed it to its thread's entry point
	END_RECORDED, // the recorder's own chain ends here
	END_KERNEL,   // the thread has no user side
	END_NO_STACK, // the sample has only its instruction
	// The rest leave it truncated.
	END_DEPTH_LIMIT,
	END_DUMP_TOO_SMALL,
	END_STACK_UNREADABLE, // the kernel could not copy it
	END_ALTERNATE_STACK,
	END_SWITCHED_STACK, // by the program itself, as Go does for its runtime
	END_NO_MAP,	    // the next address is in no known code
	END_BINARY_MISSING,
	END_BINARY_CHANGED,
	END_NO_RULES,
	END_BAD_RULES,
	END_UNSUPPORTED_ARCH,
	END_IN_EXEC, // the old program is gone and the new one has not started
	STACK_END_COUNT,
};

static inline bool stack_end_is_truncated(enum stack_end end)
{
	return end >= END_DEPTH_LIMIT;
}

// One word, in lower case with underscores.
const char *stack_end_name(enum stack_end end);

struct stack_request {
	const struct sample *sample;
	struct space user, kernel;
	bool is_in_exec; // `user` is the old program's
	uint64_t time;	 // for generated code, which comes and goes; 0 if unknown
	const struct prefetched_walk *prefetched_walk; // NULL, or from unwinder_prefetch_walks()
};

// Caches for one thread, over the spaces of one pool.
struct unwinder;

// NULL if memory ran out.
struct unwinder *unwinder_new(const struct origin *origin);
void unwinder_free(struct unwinder *unwinder);

#define WALKS_AT_ONCE 16

// Gives that many samples at most a head start, which makes no difference but in speed. They have
// to be unwound before the next call.
void unwinder_prefetch_walks(struct unwinder *unwinder, struct stack_request *const *requests,
			     size_t count);
// Appends the sample's frames, innermost first.
enum stack_end unwind_sample(struct unwinder *unwinder, const struct stack_request *request,
			     struct frame_list *frames);
// Where the sample's data address is.
struct frame unwind_data_address(struct unwinder *unwinder, const struct stack_request *request);
// The user instruction that a sample was at, or had entered the kernel from; 0 if it does not say.
uint64_t sample_user_ip(const struct sample *sample, enum arch arch);
// Where the sample's stack dump starts; 0 if it does not say.
uint64_t sample_user_sp(const struct sample *sample, enum arch arch);
