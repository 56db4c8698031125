// The names and lines of functions. A function is given by its SharedFunctionInfo, which all of its
// closures and tiers have in common.
#pragma once

#include "base/table.h"
#include "runtime/v8/heap.h"

#define V8_NO_POSITION (-1)

struct v8_script {
	uint64_t object;
	int32_t id, line_offset;
	char *name;
	VEC(uint32_t) line_starts; // It is empty if the source could not be read.
};

// These are the scripts that frames have been in. A zeroed one is empty.
struct v8_scripts {
	VEC(struct v8_script);
	struct table table;
	size_t size; // This is about how many bytes they take.
};

void v8_scripts_free(struct v8_scripts *scripts);

// The function of a closure, which may have moved since. Then the answer is stale or anything at
// all, so it needs other evidence.
uint64_t v8_function_of_closure(struct v8_heap *heap, uint64_t closure);
uint64_t v8_script_of(struct v8_heap *heap, uint64_t function);
// Gives -1 if it is unreadable.
int32_t v8_script_number(struct v8_heap *heap, uint64_t script);
// Gives the array that has a weak pointer to each function of a script.
uint64_t v8_functions_of(struct v8_heap *heap, uint64_t script);

// Makes the frame for a position in the function's script. False if the function is unreadable.
bool v8_function_frame(struct v8_heap *heap, struct v8_scripts *scripts, uint64_t function,
		       int64_t position, struct frame *frame) MUST_CHECK;
