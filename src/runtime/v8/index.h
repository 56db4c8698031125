// Bytecode does not point to its function, so when a frame's closure has moved, only a list of all
// functions leads there. It is made on demand, and not often.
#pragma once

#include "runtime/v8/functions.h"

// A zeroed one is empty.
struct v8_index {
	uint64_t root;	      // V8's code had this in its root register. It may be 0.
	uint64_t list_offset; // The list of all scripts is this far from a root. It may be 0.
	VEC(uint64_t) functions;
	struct table table;
	uint64_t last_round; // It is not made again until after this one.
};

void v8_index_free(struct v8_index *index);
// Gives the function that has the bytecode, or 0. Without a root, only `scripts` are searched.
uint64_t v8_index_find(struct v8_index *index, struct v8_heap *heap,
		       const struct v8_scripts *scripts, uint64_t round, uint64_t bytecode);
