// One thread's call stack, rebuilt from the blocks that it runs.
//
// A call pushes its return address, as on the real stack. Whatever else moves control is recognised
// by where it lands: on a return address, at the start of a function, or inside a caller.
#pragma once

#include "pt/decode/steps.h"

enum call_kind {
	CALL_PLAIN,
	CALL_SYSTEM,	// by an instruction, into the kernel
	CALL_INTERRUPT, // the frame's instruction has yet to run
	CALL_SIGNAL,	// its handler came while the trace was off
};

// A caller, and where it will go on.
struct call_frame {
	uint64_t address, offset;
	const struct routine *routine;
	uint8_t kind;	     // enum call_kind
	bool is_returned_to; // it goes on after an instruction that made the call
};

// How the stack came to be as it is. In each case the frames that it had below its new top one are
// still the same.
enum move {
	MOVE_NONE,
	MOVE_START,	// on an empty stack that has nothing to do with the last
	MOVE_RESTART,	// the same, after a gap or on another stack of the thread's
	MOVE_CALL,	// one frame more
	MOVE_TAIL_CALL, // a function took over, perhaps after frames were dropped
	MOVE_RETURN,	// frames were dropped
	MOVE_SURFACE,	// all were dropped, by a return to a caller from before the start
};

// What lies between the last step and the next.
enum interlude {
	INTERLUDE_START,
	INTERLUDE_GAP,
	INTERLUDE_NONE,
	INTERLUDE_INTERRUPT,
	INTERLUDE_ABORT,
	INTERLUDE_PAUSE,	     // the last instruction led out of what is traced
	INTERLUDE_INTERRUPTED_PAUSE, // an interrupt did
};

// A zeroed one is ready.
struct call_stack {
	VEC(struct call_frame) frames; // outermost first
	struct step last;
	enum interlude interlude;
	size_t surfacings; // since the start
	size_t transaction_depth;
	struct call_frame surfaced; // the caller that the last MOVE_SURFACE found
};

// Takes the first step after a branch that may leave the function, or after a note.
enum move call_stack_arrive(struct call_stack *stack, const struct step *step);
// `gap` is NULL unless the note is one.
void call_stack_note(struct call_stack *stack, const struct step *note, const struct gap *gap);

static inline bool is_within_call(const struct block *from, const struct block *to)
{
	return from->kind < BRANCH_CALL && from->routine == to->routine;
}
