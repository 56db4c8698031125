// The innermost function of code that we cannot read may not have made its frame yet, or have taken
// it down. The frame pointer is then its caller's, and to follow that would skip the caller.
#include "machine/jit/jit.h"
#include "unwind/walk.h"

// How far into a function, in bytes, V8 has surely not made room in its frame, V8 has surely set
// the frame pointer, and another compiler has done no more than to probe the stack and push that.
#define SHORTEST_PROLOGUE 24
#define LONGEST_PROLOGUE 128
#define LONGEST_PUSH_OFFSET 9

// By the runtime's perf map.
static bool find_function(const struct walk *walk, struct symbol *function)
{
	return walk->module && walk->module->jit &&
	       jit_find_in_map(walk->module->jit, walk->at.pc, function);
}

static bool is_within(const struct walk *walk, uint64_t bytes)
{
	struct symbol function;
	return find_function(walk, &function) && walk->at.pc - function.start < bytes;
}

// V8 starts every frame with two tagged pointers, to the context and the function.
bool walk_is_in_v8_frame(const struct walk *walk)
{
	uint64_t fp = walk->at.registers[walk->cpu->fp], word = walk->cpu->word_size;
	uint64_t context, function;
	return walk_read_word(walk, fp - word, &context) &&
	       walk_read_word(walk, fp - 2 * word, &function) && context & function & 1;
}

static bool read_return(const struct walk *walk, uint64_t slot, uint64_t *pc)
{
	return walk_read_word(walk, slot, pc) && walk_judge_return(walk, *pc) == POSSIBLE_RETURN;
}

// The top of the stack looks as if the function had no frame, and `above` is the slot after that.
static enum frameless judge_v8(const struct walk *walk, bool has_pushed_fp, uint64_t above)
{
	if (is_within(walk, SHORTEST_PROLOGUE))
		return HAS_NO_FRAME;
	// A live return address has the call's receiver above it, which is never an address of
	// code. V8 leaves two in a row when it enters optimized code in the middle of a loop.
	uint64_t pc;
	if (read_return(walk, above, &pc) || (has_pushed_fp && !is_within(walk, LONGEST_PROLOGUE)))
		return HAS_FRAME;
	return MAY_HAVE_NO_FRAME;
}

// A return address on top of the stack may be a stale one, in a slot that is not yet written. But
// the 64-bit ABI leaves the stack misaligned only where there is no frame. V8 does not keep to
// that.
static enum frameless judge_top_of_stack(const struct walk *walk, uint64_t *pc, uint64_t *sp)
{
	uint64_t word = walk->cpu->word_size, fp = walk->at.registers[walk->cpu->fp], top;
	if (*sp == fp || !walk_read_word(walk, *sp, &top))
		return HAS_FRAME;
	bool has_pushed_fp = top == fp, is_misaligned = word == 8 && *sp % 16 == 8;
	*sp += (1 + has_pushed_fp) * word;
	if (!read_return(walk, *sp - word, pc))
		return HAS_FRAME;
	struct symbol function;
	if (has_pushed_fp && !find_function(walk, &function))
		return MAY_HAVE_NO_FRAME;
	if (walk_is_in_v8_frame(walk))
		return judge_v8(walk, has_pushed_fp, *sp);
	if (has_pushed_fp)
		return is_within(walk, LONGEST_PUSH_OFFSET) ? HAS_NO_FRAME : HAS_FRAME;
	return is_misaligned ? HAS_NO_FRAME : HAS_FRAME;
}

// Once a function has made a call, the link register points into that function.
static enum frameless judge_link(const struct walk *walk, uint64_t *pc)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t record = walk->at.registers[cpu->fp] + cpu->record_offset, recorded;
	struct symbol function;
	*pc = walk->at.registers[cpu->link] & walk->pointer_mask;
	if (!walk_knows(walk, cpu->link) || walk_judge_return(walk, *pc) == NO_RETURN ||
	    !walk_read_word(walk, record + cpu->word_size, &recorded) ||
	    (recorded & walk->pointer_mask) == *pc || !find_function(walk, &function) ||
	    (*pc > function.start && *pc <= function.end))
		return HAS_FRAME;
	return is_within(walk, SHORTEST_PROLOGUE) ? HAS_NO_FRAME : MAY_HAVE_NO_FRAME;
}

enum frameless walk_judge_innermost(const struct walk *walk, uint64_t *pc, uint64_t *sp)
{
	*sp = walk->at.registers[walk->cpu->sp];
	if (walk->at.is_return || !walk_knows(walk, walk->cpu->fp))
		return HAS_FRAME;
	return cpu_has_link(walk->cpu) ? judge_link(walk, pc) : judge_top_of_stack(walk, pc, sp);
}
