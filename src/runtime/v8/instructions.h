// What V8's x86-64 instructions tell about a frame. All of its code keeps a frame pointer, but much
// of it makes a frame only on the paths that need one.
#pragma once

#include "runtime/runtime.h"

enum v8_framing {
	V8_FRAMING_UNKNOWN,
	V8_FRAMED,
	V8_FRAMELESS, // The frame pointer is the caller's.
};

struct v8_outlook {
	enum v8_framing framing;
	uint64_t decided_at; // This is the address of the instruction that shows it.
	// Without a frame, the return address is this far above the stack pointer, unless the code
	// is moving it.
	int64_t return_offset;
};

// Reads on from `pc` to the first instruction that makes, needs or leaves a frame.
struct v8_outlook v8_look_ahead(struct runtime_process *process, uint64_t pc);
bool v8_follows_call(struct runtime_process *process, uint64_t address);
// The address of the variable that a function does nothing but return; 0 if it is no such function.
uint64_t v8_loaded_variable(struct runtime_process *process, uint64_t function);
// The offset of the member to which a method only passes its call on; 0 if there is none.
uint32_t v8_added_to_this(struct runtime_process *process, uint64_t function);
// The offset of the first field of 32 bits that a function increments; 0 if there is none.
uint32_t v8_incremented_field(struct runtime_process *process, uint64_t function);
