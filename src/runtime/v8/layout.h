// Where one build of V8 keeps things. Node exports most of it as `v8dbg_` symbols, and the rest
// goes by V8's version.
#pragma once

#include "runtime/runtime.h"

#define V8_WORD 8
#define V8_MAX_BYTECODES 256
#define V8_OPERAND_SCALES 3

// These are the same in every version that we know. Offsets count from an object's start.
enum {
	V8_MAP_TYPE = 12,
	V8_ARRAY_LENGTH = 8,
	V8_ARRAY_DATA = 16,
	V8_SHARED_DATA = 8,
	V8_WRAPPED = 8, // A wrapper, an instruction stream and an InterpreterData point on here.
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_LINE_OFFSET = 24,
	V8_SCRIPT_ID = 64,
	V8_SCRIPT_FUNCTIONS = 88,
	V8_SCOPE_LOCAL_COUNT = 24,
	V8_SCOPE_REST = 32,
};

// These count down from a frame pointer.
enum {
	V8_FRAME_CONTEXT = 8, // A frame that is no function's has an untagged marker here.
	V8_FRAME_FUNCTION = 16,
	V8_FRAME_BYTECODE = 32,
	V8_FRAME_BYTECODE_OFFSET = 40,
};

// What no symbol describes, or none in some versions.
struct v8_release {
	uint32_t major, minor;
	// These are offsets in a Code. It holds its instructions itself if `code_start` is 0.
	uint32_t code_data, code_positions, code_start, code_flags, code_size;
	uint32_t bytecode_positions;
	uint32_t deopt_literals, deopt_inlinings; // These are indexes.
	uint32_t regexp_kind;
	bool has_flags_in_positions; // A code offset has two flags below it, and not a sign.
};

// A type that the version lacks is 0, which is a string's.
struct v8_types {
	uint32_t byte_array, trusted_byte_array, fixed_array, trusted_fixed_array;
	uint32_t protected_fixed_array;
	uint32_t weak_fixed_array, weak_list, bytecode, interpreter_data, code, instruction_stream;
	uint32_t shared, shared_wrapper, scope_info, script;
};

struct v8_layout {
	struct v8_release release;
	struct v8_types types;
	uint32_t function_shared, shared_name, shared_script, bytecode_data, code_header_size;
	uint32_t scope_first_local; // This is an index.
	uint64_t builtins, builtins_size;
	// These are the offsets of the heap in an isolate, and of the count of major collections in
	// a heap. The second is 0 if it is unknown.
	uint32_t heap_offset, collections;
	uint32_t bytecode_count; // It is 0 if their sizes are unknown.
	uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MAX_BYTECODES];
};

// The addresses of the symbols that a layout is read from.
struct v8_symbols;

// NULL if the file has no V8 in it, or if memory ran out. The caller frees it.
struct v8_symbols *v8_find_symbols(struct runtime_process *process);
enum attachment v8_read_layout(struct runtime_process *process, const struct v8_symbols *symbols,
			       struct v8_layout *layout);

// These are the versions that we know. One with a `major` of 0 ends the list.
extern const struct v8_release v8_releases[];
