// Bytecode and generated code, and which functions are active at a place in them.
#pragma once

#include "runtime/v8/heap.h"

#define V8_MAX_INLINE_DEPTH 32
// The heap is made of aligned pages. Only huge code has its header in another one.
#define V8_PAGE_SIZE (256 * KIB)

enum v8_tier {
	V8_TIER_NONE,
	V8_TIER_BYTECODE,
	V8_TIER_BASELINE,
	V8_TIER_OPTIMIZED,
	V8_TIER_REGEXP,
	V8_TIER_STUB,
};

// Two readings are of the same code if all of their bytes are equal.
struct v8_code {
	uint64_t tier;	 // This is an `enum v8_tier`.
	uint64_t object; // This is the bytecode array, or the object that has the instructions.
	uint64_t start, size;
	uint64_t function; // Baseline code does not know its own.
	uint64_t data;	   // This is baseline code's bytecode, or optimized code's metadata.
	uint64_t positions, serial;
	int64_t script; // This is the number of the function's script.
};

struct v8_call {
	uint64_t function;
	int64_t position;
};

// The bytecode that a function has now.
uint64_t v8_bytecode_of(struct v8_heap *heap, uint64_t function);
// Each gives V8_TIER_NONE on failure.
struct v8_code v8_read_bytecode(struct v8_heap *heap, uint64_t function);
struct v8_code v8_read_code(struct v8_heap *heap, uint64_t object);
// Finds the last code that starts between two addresses.
struct v8_code v8_find_code(struct v8_heap *heap, uint64_t lowest, uint64_t pc);

// The offset in the bytecode that baseline code has reached; negative if it is unknown.
int64_t v8_baseline_offset(struct v8_heap *heap, const struct v8_code *code, uint64_t offset);
// Lists the calls at an offset in bytecode or optimized code, innermost first, and gives their
// number, which is 0 on failure. The offset may be negative, for unknown.
size_t v8_calls_at(struct v8_heap *heap, const struct v8_code *code, int64_t offset,
		   struct v8_call calls[V8_MAX_INLINE_DEPTH]);
