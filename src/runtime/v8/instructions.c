#include "runtime/v8/instructions.h"

#include "unwind/cpu/x86/operation.h"

#define MAX_INSTRUCTION_SIZE 15
#define MAX_LOOKAHEAD 400
#define MAX_BRANCHES 32
#define MAX_GETTER_LENGTH 4
#define MAX_BEFORE_INCREMENT 160

enum {
	RCX = 1,
	RSP = 4,
	RBP = 5,
	RDI = 7,
	R13 = 13
};

struct path_start {
	uint64_t pc;
	int64_t sp;
};

// Each target is queued once, so loops end.
struct branches {
	struct path_start at[MAX_BRANCHES];
	size_t count;
};

static bool take_instruction(struct runtime_process *process, uint64_t *pc,
			     struct x86_operation *in)
{
	uint8_t bytes[MAX_INSTRUCTION_SIZE];
	struct cursor c = cursor_over((struct bytes){ bytes, sizeof bytes }, false);
	*in = (struct x86_operation){ .is_64_bit = true, .base = NO_REGISTER };
	if (!runtime_read(process, *pc, bytes, sizeof bytes) || !x86_take_operation(&c, in) ||
	    c.failed)
		return false;
	*pc += c.at - bytes;
	return true;
}

static bool is_move(const struct x86_operation *in, unsigned to, unsigned from)
{
	return !in->is_memory && ((in->opcode == 0x89 && in->base == to && in->reg == from) ||
				  (in->opcode == 0x8b && in->reg == to && in->base == from));
}

static bool is_indirect(const struct x86_operation *in, unsigned operation)
{
	return in->opcode == 0xff && in->reg % 8 == operation;
}

static bool is_call(const struct x86_operation *in)
{
	return in->opcode == 0xe8 || is_indirect(in, 2);
}

static bool is_push(const struct x86_operation *in)
{
	return (in->opcode & ~7u) == 0x50;
}

static bool is_pop(const struct x86_operation *in)
{
	return (in->opcode & ~7u) == 0x58;
}

// A tail call goes through rcx, or the table that r13 points to. Other such jumps are switches.
static bool is_tail_call(const struct x86_operation *in)
{
	return is_indirect(in, 4) && in->base == (in->is_memory ? R13 : RCX);
}

// Before a tail call, the caller's frame pointer is loaded and not popped.
static bool leaves_frame(const struct x86_operation *in)
{
	return in->opcode == 0xc9 || is_move(in, RSP, RBP) ||
	       (is_pop(in) && register_in_opcode(in) == RBP) ||
	       (in->opcode == 0x8b && in->reg == RBP && in->is_memory && in->base == RBP);
}

static enum v8_framing framing_at(const struct x86_operation *in)
{
	if (is_call(in) || leaves_frame(in))
		return V8_FRAMED;
	if (in->opcode == 0xc2 || in->opcode == 0xc3 || is_tail_call(in) || is_move(in, RBP, RSP))
		return V8_FRAMELESS;
	return V8_FRAMING_UNKNOWN;
}

static int64_t stack_change(const struct x86_operation *in)
{
	if (is_push(in) || in->opcode == 0x68 || in->opcode == 0x6a || is_indirect(in, 6))
		return -8;
	if (is_pop(in) || in->opcode == 0x8f)
		return 8;
	if ((in->opcode != 0x81 && in->opcode != 0x83) || in->is_memory || in->base != RSP)
		return 0;
	return in->reg % 8 == 0 ? in->immediate : in->reg % 8 == 5 ? -in->immediate : 0;
}

static void queue(struct branches *branches, struct path_start target)
{
	for (size_t i = 0; i < branches->count; i++)
		if (branches->at[i].pc == target.pc)
			return;
	if (branches->count < MAX_BRANCHES)
		branches->at[branches->count++] = target;
}

static struct v8_outlook follow_path(struct runtime_process *process, struct path_start at,
				     struct branches *branches, unsigned *budget)
{
	struct x86_operation in;
	for (uint64_t pc = at.pc; *budget && take_instruction(process, &at.pc, &in); pc = at.pc) {
		--*budget;
		enum v8_framing framing = framing_at(&in);
		if (framing != V8_FRAMING_UNKNOWN)
			return (struct v8_outlook){ framing, pc,
						    at.sp + (is_move(&in, RBP, RSP) ? 8 : 0) };
		at.sp += stack_change(&in);
		bool is_jump = in.opcode == 0xe9 || in.opcode == 0xeb;
		if (is_jump || (in.opcode & ~15u) == 0x70 || (in.opcode & ~15u) == TWO_BYTE + 0x80)
			queue(branches, (struct path_start){ at.pc + in.immediate, at.sp });
		if (is_jump || is_indirect(&in, 4) || in.opcode == 0xcc)
			break;
	}
	return (struct v8_outlook){ V8_FRAMING_UNKNOWN };
}

struct v8_outlook v8_look_ahead(struct runtime_process *process, uint64_t pc)
{
	struct branches branches = { { { pc } }, 1 };
	struct v8_outlook outlook = { V8_FRAMING_UNKNOWN };
	unsigned budget = MAX_LOOKAHEAD;
	for (size_t i = 0; i < branches.count && outlook.framing == V8_FRAMING_UNKNOWN; i++)
		outlook = follow_path(process, branches.at[i], &branches, &budget);
	return outlook;
}

bool v8_follows_call(struct runtime_process *process, uint64_t address)
{
	for (unsigned size = 2; size <= 7; size++) {
		uint64_t pc = address - size;
		struct x86_operation in;
		if (take_instruction(process, &pc, &in) && pc == address && is_call(&in))
			return true;
	}
	return false;
}

uint64_t v8_loaded_variable(struct runtime_process *process, uint64_t function)
{
	struct x86_operation in;
	for (int i = 0; i < MAX_GETTER_LENGTH && take_instruction(process, &function, &in); i++)
		if (in.opcode == 0x8b && in.is_pc_relative)
			return function + in.displacement;
	return 0;
}

static bool is_addition(const struct x86_operation *in)
{
	return (in->opcode == 0x81 || in->opcode == 0x83) && in->reg % 8 == 0;
}

uint32_t v8_added_to_this(struct runtime_process *process, uint64_t function)
{
	struct x86_operation in;
	for (int i = 0; i < MAX_GETTER_LENGTH && take_instruction(process, &function, &in); i++)
		if (is_addition(&in) && !in.is_memory && in.base == RDI)
			return in.immediate;
	return 0;
}

uint32_t v8_incremented_field(struct runtime_process *process, uint64_t function)
{
	struct x86_operation in;
	for (int i = 0; i < MAX_BEFORE_INCREMENT && take_instruction(process, &function, &in); i++)
		if (in.is_memory && in.base != NO_REGISTER && in.displacement > 0 &&
		    !(in.rex & REX_W) &&
		    (is_indirect(&in, 0) || (is_addition(&in) && in.immediate == 1)))
			return in.displacement;
	return 0;
}
