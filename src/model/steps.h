// The plain steps by which nearly all frames are left. A recorder that has learned them from the
// unwinder can walk later stacks where they lie, and need not send dumps of them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum plain_step_kind {
	PLAIN_FROM_SP,
	PLAIN_FROM_FP,
	PLAIN_OUTERMOST,
};

struct plain_step {
	uint32_t kind : 2;
	uint32_t signature_bits : 6; // So many high bits of the return address are not part of it.
	int32_t cfa_offset : 24;
	// These two count from the CFA. The second is 0 if the frame pointer is unchanged.
	int16_t return_offset, fp_offset;
};
_Static_assert(sizeof(struct plain_step) == 8, "a step is shared with one store");

struct step_learner {
	// The step holds in the address space of the sample that the input gave last. `is_return`
	// says that `pc` is a return address, and not the next instruction to run.
	void (*learn)(struct step_learner *learner, uint64_t pc, bool is_return,
		      struct plain_step step);
};
