// From a sample to the frames of its stack: the recorder's chain, then the user stack unwound.
#pragma once

#include "machine/module/module.h"
#include "machine/space.h"

struct step_learner;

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
// Empties the caches, which know modules by id and point into their binaries. Accepts NULL.
void unwinder_forget(struct unwinder *unwinder);
void unwinder_free(struct unwinder *unwinder);

// What the unwinders of one pool of spaces learn for each other. free() releases it.
struct shared_rules;

// NULL if memory ran out.
struct shared_rules *shared_rules_new(void);
// No unwinder may be at work. Accepts NULL.
void shared_rules_forget(struct shared_rules *shared);
// It makes no difference but in speed. `shared` has to outlive the unwinder's work.
void unwinder_share_rules(struct unwinder *unwinder, struct shared_rules *shared);

// One step through code that only its runtime can unwind.
struct foreign_step {
	struct bytes stack; // This is the dump, which starts at the address `stack_start`.
	uint64_t stack_start;
	// These are the frame's, and a step makes them its caller's. An unknown `fp` is 0.
	uint64_t pc, sp, fp;
	bool is_return;	     // `pc` is a return address, and not the next instruction to run.
	struct frame frame;  // The stepper sets this, unless it does not know the code.
	enum stack_end end;  // This says why it stopped. It is END_NO_RULES at first.
	uint64_t unreadable; // Unless this is 0, it stopped for want of the word at this address.
};

enum foreign_outcome {
	FOREIGN_UNKNOWN, // The code is left to the native unwinder.
	FOREIGN_STEPPED,
	FOREIGN_STOPPED, // The frame is the last one.
};

struct foreign_stepper {
	enum foreign_outcome (*step)(struct foreign_stepper *stepper, struct foreign_step *step);
};

// Has the stepper, which may be NULL, look first at each frame whose rule is not cached.
void unwinder_set_stepper(struct unwinder *unwinder, struct foreign_stepper *stepper);

// Reads a 64-bit word of the dump, or notes it as unreadable.
static inline bool foreign_step_read(struct foreign_step *step, uint64_t address, uint64_t *value)
{
	struct cursor c = cursor_at(step->stack, address - step->stack_start, false);
	*value = take_u64(&c);
	step->unreadable = c.failed ? address : step->unreadable;
	return !c.failed;
}

#define WALKS_AT_ONCE 16

// Gives that many samples at most a head start, which makes no difference but in speed. They have
// to be unwound before the next call.
void unwinder_prefetch_walks(struct unwinder *unwinder, struct stack_request *const *requests,
			     size_t count);
// Appends the sample's frames, innermost first.
enum stack_end unwind_sample(struct unwinder *unwinder, const struct stack_request *request,
			     struct frame_list *frames);
// Tells the learner the steps up the sample's dump, as far as they are plain.
void unwinder_teach(struct unwinder *unwinder, const struct stack_request *request,
		    struct step_learner *learner);
// Where the sample's data address is.
struct frame unwind_data_address(struct unwinder *unwinder, const struct stack_request *request);
// The user instruction that a sample was at, or had entered the kernel from; 0 if it does not say.
uint64_t sample_user_ip(const struct sample *sample, enum arch arch);
// Where the sample's stack dump starts; 0 if it does not say.
uint64_t sample_user_sp(const struct sample *sample, enum arch arch);
