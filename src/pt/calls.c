#include "pt/calls.h"

// The kernel restarts a system call by going back over its instruction.
#define SYSTEM_CALL_SIZE 2

static enum move start(struct call_stack *stack, enum move move)
{
	stack->frames.count = stack->surfacings = stack->transaction_depth = 0;
	return move;
}

static enum move push(struct call_stack *stack, enum call_kind kind, bool is_returned_to)
{
	if (stack->frames.count + stack->surfacings >= LIMIT_STACK_DEPTH ||
	    !vec_reserve(&stack->frames, 1))
		return start(stack, MOVE_RESTART);
	call_stack_push(stack, kind, is_returned_to);
	return MOVE_CALL;
}

static enum move drop_to(struct call_stack *stack, size_t depth, enum move move)
{
	stack->frames.count = depth;
	return move;
}

static enum move surface(struct call_stack *stack, const struct step *step, enum call_kind kind)
{
	if (++stack->surfacings >= LIMIT_STACK_DEPTH)
		return start(stack, MOVE_RESTART);
	stack->surfaced = (struct call_frame){ step->value, step->block->offset,
					       step->block->routine, kind, kind == CALL_PLAIN };
	return drop_to(stack, 0, MOVE_SURFACE);
}

static bool resumes_at(const struct call_frame *frame, uint64_t address)
{
	return frame->address == address || (frame->kind != CALL_PLAIN && frame->is_returned_to &&
					     frame->address - SYSTEM_CALL_SIZE == address);
}

// Where a search of the frames starts. Once the budget is spent nothing is found, and the replay is
// about to fail.
static size_t search_start(const struct call_stack *stack)
{
	return trace_budget_is_spent(stack->budget) ? 0 : stack->frames.count;
}

static size_t search_end(const struct call_stack *stack, size_t depth)
{
	trace_budget_pay(stack->budget,
			 (stack->frames.count - (depth + 1)) * COST_OF_FRAME_SEARCHED);
	return depth;
}

// These give the depth of the innermost such frame, or SIZE_MAX.

static size_t find_return(const struct call_stack *stack, uint64_t address)
{
	size_t depth = search_start(stack);
	while (depth-- && !resumes_at(&stack->frames.at[depth], address))
		;
	return search_end(stack, depth);
}

static size_t find_caller(const struct call_stack *stack, const struct routine *routine)
{
	if (!routine->family)
		return SIZE_MAX;
	size_t depth = search_start(stack);
	while (depth-- && stack->frames.at[depth].routine->family != routine->family)
		;
	return search_end(stack, depth);
}

static size_t find_entry_to_kernel(const struct call_stack *stack)
{
	size_t depth = search_start(stack);
	while (depth-- && stack->frames.at[depth].kind == CALL_PLAIN)
		;
	return search_end(stack, depth);
}

static bool is_same_function(const struct routine *a, const struct routine *b)
{
	return a == b || (a->family && a->family == b->family);
}

// A jump into the middle of a caller is a longjmp, or an exception that reaches its handler.
static enum move jump(struct call_stack *stack, const struct step *step)
{
	const struct routine *routine = step->block->routine;
	if (is_same_function(routine, stack->last.block->routine))
		return MOVE_NONE;
	if (step->block->flags & BLOCK_STARTS_FUNCTION)
		return MOVE_TAIL_CALL;
	enum branch_kind kind = stack->last.block->kind;
	size_t depth = kind > BRANCH_CONDITIONAL ? find_caller(stack, routine) : SIZE_MAX;
	return depth == SIZE_MAX ? MOVE_NONE : drop_to(stack, depth, MOVE_RETURN);
}

// A return to where no call was made.
static enum move stray_return(struct call_stack *stack, const struct step *step)
{
	size_t depth = stack->frames.count;
	bool starts_function = step->block->flags & BLOCK_STARTS_FUNCTION;
	if (!depth)
		return starts_function ? MOVE_TAIL_CALL : surface(stack, step, CALL_PLAIN);
	const struct call_frame *top = vec_last(&stack->frames);
	if (top->kind == CALL_SIGNAL) // to the code that ends the signal
		return MOVE_NONE;
	// A retpoline calls into itself, and then changes its return address to jump.
	if (top->kind == CALL_PLAIN && top->routine == stack->last.block->routine &&
	    stack->last.block->last->offset - top->offset < BLOCK_MAX_INSTRUCTIONS) {
		stack->frames.count--;
		enum move move = jump(stack, step);
		return move == MOVE_NONE ? MOVE_RETURN : move;
	}
	depth = starts_function ? SIZE_MAX : find_caller(stack, step->block->routine);
	return depth == SIZE_MAX ? start(stack, MOVE_RESTART) : drop_to(stack, depth, MOVE_RETURN);
}

static enum move near_return(struct call_stack *stack, const struct step *step)
{
	size_t depth = find_return(stack, step->value);
	return likely(depth != SIZE_MAX) ? drop_to(stack, depth, MOVE_RETURN)
					 : stray_return(stack, step);
}

// The thread goes on elsewhere than where it left user space, which is the stack's top frame.
static enum move divert(struct call_stack *stack, const struct step *step, bool is_pushed)
{
	size_t depth = find_return(stack, step->value);
	if (depth != SIZE_MAX) // the end of a signal, or of a call that was not traced
		return drop_to(stack, depth, MOVE_RETURN);
	struct call_frame *top = vec_last(&stack->frames);
	if (step->block->flags & BLOCK_STARTS_PROGRAM)
		return start(stack, MOVE_START);
	if (step->block->flags & BLOCK_STARTS_FUNCTION) {
		if (top->kind != CALL_PLAIN)
			top->kind = CALL_SIGNAL;
		return is_pushed ? MOVE_CALL : MOVE_TAIL_CALL;
	}
	depth = find_caller(stack, step->block->routine);
	return depth == SIZE_MAX ? start(stack, MOVE_RESTART) : drop_to(stack, depth, MOVE_RETURN);
}

static enum move leave_kernel(struct call_stack *stack, const struct step *step)
{
	size_t depth = stack->frames.count;
	while (depth && is_kernel_address(stack->frames.at[depth - 1].address))
		depth--;
	if (depth) {
		stack->frames.count = depth;
		return divert(stack, step, false);
	}
	return step->block->flags & BLOCK_STARTS_PROGRAM ? start(stack, MOVE_START)
							 : surface(stack, step, CALL_INTERRUPT);
}

static enum move far_return(struct call_stack *stack, const struct step *step)
{
	if (is_kernel_address(step_last_part(&stack->last).value) &&
	    !is_kernel_address(step->value))
		return leave_kernel(stack, step);
	if (step->value == step_end(&stack->last)) // only to serialise the CPU
		return MOVE_NONE;
	size_t depth = find_return(stack, step->value);
	// A fault handler may send the interrupted function elsewhere.
	if (depth == SIZE_MAX)
		depth = find_entry_to_kernel(stack);
	return depth == SIZE_MAX ? surface(stack, step, CALL_INTERRUPT)
				 : drop_to(stack, depth, MOVE_RETURN);
}

static enum move resume(struct call_stack *stack, const struct step *step, bool was_interrupted)
{
	enum branch_kind kind = stack->last.block->kind;
	uint64_t expected = step_end(&stack->last);
	if (step->value == expected ||
	    (kind == BRANCH_FAR_CALL && step->value == expected - SYSTEM_CALL_SIZE))
		return MOVE_NONE;
	if (kind == BRANCH_FAR_RETURN) // only the kernel is traced, and it is entered anew
		return start(stack, MOVE_START);
	bool is_call = kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL;
	if (is_call || was_interrupted || kind == BRANCH_FAR_CALL) {
		enum move move = push(stack, is_call ? CALL_PLAIN : CALL_SYSTEM, !was_interrupted);
		return move == MOVE_CALL ? divert(stack, step, true) : move;
	}
	// An address filter hid what a jump or a return led to.
	size_t depth = find_return(stack, step->value);
	if (depth != SIZE_MAX)
		return drop_to(stack, depth, MOVE_RETURN);
	if (kind == BRANCH_RETURN && stack->frames.count &&
	    step->block->flags & BLOCK_STARTS_FUNCTION)
		return MOVE_TAIL_CALL;
	return kind != BRANCH_RETURN &&
			       is_same_function(step->block->routine, stack->last.block->routine)
		       ? MOVE_NONE
		       : start(stack, MOVE_RESTART);
}

static enum move after_branch(struct call_stack *stack, const struct step *step)
{
	switch (stack->last.block->kind) {
	case BRANCH_CALL:
	case BRANCH_INDIRECT_CALL:
		return push(stack, CALL_PLAIN, true);
	case BRANCH_RETURN:
		return near_return(stack, step);
	case BRANCH_FAR_CALL:
		return push(stack, CALL_SYSTEM, true);
	case BRANCH_FAR_RETURN:
		return far_return(stack, step);
	default:
		return jump(stack, step);
	}
}

enum move call_stack_arrive_slowly(struct call_stack *stack, const struct step *step)
{
	enum interlude interlude = stack->interlude;
	if (likely(interlude == INTERLUDE_NONE))
		return after_branch(stack, step);
	stack->interlude = INTERLUDE_NONE;
	switch (interlude) {
	case INTERLUDE_START:
		return start(stack, MOVE_START);
	case INTERLUDE_GAP:
		return start(stack,
			     step->block->flags & BLOCK_STARTS_PROGRAM ? MOVE_START : MOVE_RESTART);
	case INTERLUDE_INTERRUPT:
		return push(stack, CALL_INTERRUPT, false);
	case INTERLUDE_ABORT:
		return drop_to(stack, MIN(stack->transaction_depth, stack->frames.count),
			       MOVE_RETURN);
	default:
		return resume(stack, step, interlude == INTERLUDE_INTERRUPTED_PAUSE);
	}
}

// Without the kernel's code, its time is no different from what a trace of user space leaves out.
static enum interlude after_gap(const struct call_stack *stack, const struct gap *gap)
{
	bool is_for_want_of_code = gap->cause == GAP_NO_CODE || gap->cause == GAP_UNMAPPED;
	if (stack->interlude <= INTERLUDE_GAP)
		return is_for_want_of_code ? stack->interlude : INTERLUDE_GAP;
	if (!is_for_want_of_code || !is_kernel_address(gap->address) ||
	    is_kernel_address(step_last_part(&stack->last).value))
		return INTERLUDE_GAP;
	if (stack->interlude == INTERLUDE_INTERRUPT)
		return INTERLUDE_INTERRUPTED_PAUSE;
	return MAX(stack->interlude, INTERLUDE_PAUSE);
}

void call_stack_note(struct call_stack *stack, const struct step *note, const struct gap *gap)
{
	enum note_kind kind = note->block->kind;
	if (gap)
		stack->interlude = after_gap(stack, gap);
	else if (stack->interlude <= INTERLUDE_GAP)
		return;
	else if (kind == NOTE_INTERRUPTED)
		stack->interlude = INTERLUDE_INTERRUPT;
	else if (kind == NOTE_TRANSACTION)
		stack->transaction_depth = stack->frames.count;
	else if (kind == NOTE_ABORTED)
		stack->interlude = INTERLUDE_ABORT;
	else if (kind == NOTE_DISABLED && stack->interlude != INTERLUDE_ABORT)
		stack->interlude = note->value ? INTERLUDE_INTERRUPTED_PAUSE : INTERLUDE_PAUSE;
}
