// One thread's call stack, rebuilt from the blocks that it runs.
//
// A call pushes its return address, as on the real stack. Whatever else moves control is recognised
// by where it lands: on a return address, at the start of a function, or inside a caller.
#pragma once

#include "base/limits.h"
#include "pt/budget.h"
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
	uint32_t state;	     // the listener's own; 0 at first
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

// A zeroed one with `budget` set is ready.
struct call_stack {
	struct trace_budget *budget;   // pays for searching the frames
	VEC(struct call_frame) frames; // outermost first
	struct step last;
	enum interlude interlude;
	size_t surfacings; // since the start
	size_t transaction_depth;
	struct call_frame surfaced; // the caller that the last MOVE_SURFACE found
};

// Makes the last step a caller. There has to be room. The fields are set one by one, since copying
// a frame that was just put together stalls the CPU.
static inline void call_stack_push(struct call_stack *stack, enum call_kind kind,
				   bool is_returned_to)
{
	struct call_frame *frame = &stack->frames.at[stack->frames.count++];
	frame->address = step_end(&stack->last);
	frame->offset = stack->last.block->end;
	frame->routine = stack->last.block->routine;
	frame->kind = kind;
	frame->is_returned_to = is_returned_to;
	frame->state = 0;
}

enum move call_stack_arrive_slowly(struct call_stack *stack, const struct step *step);

// Takes the first step after a branch that may leave the function, or after a note. Nearly all of
// those are calls, or returns to the innermost caller.
static inline enum move call_stack_arrive(struct call_stack *stack, const struct step *step)
{
	if (unlikely(stack->interlude != INTERLUDE_NONE))
		return call_stack_arrive_slowly(stack, step);
	enum branch_kind kind = stack->last.block->kind;
	size_t depth = stack->frames.count;
	if (kind == BRANCH_RETURN && depth && stack->frames.at[depth - 1].address == step->value) {
		stack->frames.count--;
		return MOVE_RETURN;
	}
	if ((kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL) &&
	    depth < stack->frames.capacity && depth + stack->surfacings < LIMIT_STACK_DEPTH) {
		call_stack_push(stack, CALL_PLAIN, true);
		return MOVE_CALL;
	}
	return call_stack_arrive_slowly(stack, step);
}

// `gap` is NULL unless the note is one.
void call_stack_note(struct call_stack *stack, const struct step *note, const struct gap *gap);

static inline bool is_within_call(const struct block *from, const struct block *to)
{
	return from->kind < BRANCH_CALL && from->routine == to->routine;
}
