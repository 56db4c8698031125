// Bytecode does not point to its function, so when a frame's closure has moved, only a list of all
// functions leads there. It is made on demand, and not often.
#pragma once

#include "runtime/v8/functions.h"

struct v8_objects {
	VEC(uint64_t);
};

// A zeroed one is empty.
struct v8_index {
	struct v8_objects functions;
	struct table table;
	uint64_t last_round; // It is not made again until after this one.
};

void v8_index_free(struct v8_index *index);
// Gives the function that has the bytecode, or 0.
uint64_t v8_index_find(struct v8_index *index, struct v8_heap *heap,
		       const struct v8_objects *scripts, uint64_t round, uint64_t bytecode);
