// From a sample to the frames of its stack: the recorder's chain, then the user stack unwound.
#pragma once

#include "machine/module/module.h"
#include "machine/space.h"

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
