// The handles of <unspool/unwind.h>.
#pragma once

#include <unspool/unwind.h>

#include "api/api.h"
#include "unwind/unwind.h"

struct unspool_unwinder {
	struct engine engine; // It has no inputs, and keeps the options and the modules.
	struct origin origin;
	struct kernel *kernel;
	struct space_pool spaces;
	struct unwinder *caches;

	// The last stack.
	struct frame_list frames;
	VEC(struct unspool_caller) callers;
	VEC(const struct unspool_caller *) pointers;
	struct unspool_stack stack;
};

struct unspool_maps {
	struct unspool_unwinder *unwinder;
	int32_t pid;
	struct space space;
};

// Leaves the frames in the `frames` of the maps' unwinder.
struct unspool_error *unwind_snapshot(const struct unspool_maps *maps,
				      const struct unspool_snapshot *snapshot, enum stack_end *end)
	MUST_CHECK;
