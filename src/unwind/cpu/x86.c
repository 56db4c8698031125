#include "unwind/cpu/x86.h"

#include "unwind/cpu/x86/operation.h"

#define LONGEST_INSTRUCTION 15

// Runs a mov or lea, or an addition. False for anything else.
static bool run_move(struct path *path, const struct x86_operation *in, const uint8_t *columns)
{
	unsigned reg = columns[in->reg],
		 base = in->base == NO_REGISTER ? in->base : columns[in->base];
	bool adds = in->reg % 8 == 0, subtracts = in->reg % 8 == 5;
	bool is_word = in->is_64_bit ? in->rex & REX_W : !in->has_size_prefix;
	if (!is_word || (in->is_memory && in->has_address_prefix))
		return false;
	if (in->opcode == 0x89 && in->is_memory)
		path_store(path, reg, base, in->displacement);
	else if (in->opcode == 0x89)
		path_add(path, base, reg, 0);
	else if (in->opcode == 0x8b && in->is_memory)
		path_load(path, reg, base, in->displacement);
	else if (in->opcode == 0x8b || in->opcode == 0x8d)
		path_add(path, reg, base, in->displacement);
	else if ((in->opcode == 0x81 || in->opcode == 0x83) && !in->is_memory &&
		 (adds || subtracts))
		path_add(path, base, base, adds ? in->immediate : -in->immediate);
	else if ((in->opcode == 0x01 || in->opcode == 0x03) && !in->is_memory)
		path_grow(path, in->opcode == 0x01 ? base : reg, in->opcode == 0x01 ? reg : base);
	else
		return false;
	return true;
}

static void forget_written(struct path *path, const struct x86_operation *in,
			   const uint8_t *columns)
{
	for (unsigned left = x86_written_registers(in); left; left &= left - 1)
		path_forget(path, columns[__builtin_ctz(left)]);
}

static struct transfer run_indirect(struct path *path, const struct x86_operation *in,
				    const uint8_t *columns)
{
	switch (in->reg % 8) {
	case 0: // inc
	case 1:
		forget_written(path, in, columns);
		return flow_of(FLOW_NEXT);
	case 2:
		return flow_of(FLOW_INDIRECT_CALL);
	case 4:
		return flow_of(in->is_pc_relative ? FLOW_TAIL_CALL : FLOW_INDIRECT_JUMP);
	case 6:
		path_push(path, NO_REGISTER);
		return flow_of(FLOW_NEXT);
	default:
		return flow_of(FLOW_NOWHERE);
	}
}

static struct transfer run_decoded(struct path *path, const struct x86_operation *in,
				   const uint8_t *columns, int64_t size)
{
	const struct cpu *cpu = path->cpu;
	unsigned named = columns[register_in_opcode(in)];
	switch (in->opcode) {
	case 0x50 ... 0x57:
		path_push(path, named);
		break;
	case 0x58 ... 0x5f:
		path_pop(path, named);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		path_push(path, NO_REGISTER);
		break;
	case 0x8f:
		if (in->reg % 8) // AMD's XOP instructions
			return flow_of(FLOW_NOWHERE);
		path_pop(path, in->is_memory ? NO_REGISTER : columns[in->base]);
		break;
	case 0x9d:
		path_pop(path, NO_REGISTER);
		break;
	case 0xc9: // leave
		path_add(path, cpu->sp, cpu->fp, 0);
		path_pop(path, cpu->fp);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f:
		forget_written(path, in, columns);
		return (struct transfer){ FLOW_BRANCH, size + in->immediate };
	case 0xe9:
	case 0xeb:
		return (struct transfer){ FLOW_JUMP, size + in->immediate };
	case 0xe8:
		if (in->immediate)
			return (struct transfer){ FLOW_CALL, size + in->immediate };
		path_push(path, NO_REGISTER); // how i386 code learns its own address
		break;
	case 0xc2:
	case 0xc3:
		path_return(path);
		return flow_of(FLOW_RETURN);
	case 0xff:
		return run_indirect(path, in, columns);
	case 0x90:
		if (in->rex & REX_B)
			forget_written(path, in, columns);
		return flow_of(in->has_size_prefix ? FLOW_PADDING : FLOW_NEXT);
	case TWO_BYTE + 0x1e: // endbr
	case TWO_BYTE + 0x1f:
		return flow_of(FLOW_PADDING);
	default:
		if (!run_move(path, in, columns))
			forget_written(path, in, columns);
	}
	return flow_of(FLOW_NEXT);
}

struct transfer x86_run(struct path *path, struct cursor *code, const uint8_t *columns)
{
	struct x86_operation in = { .is_64_bit = path->cpu->word_size == 8, .base = NO_REGISTER };
	struct bytes longest = { code->at, MIN(code->left, LONGEST_INSTRUCTION) };
	struct cursor c = code_cursor(longest);
	if (!x86_take_operation(&c, &in) || c.failed)
		return flow_of(FLOW_NOWHERE);
	size_t size = longest.size - c.left;
	cursor_skip(code, size);
	if (in.is_vector) {
		forget_written(path, &in, columns);
		return flow_of(FLOW_NEXT);
	}
	return run_decoded(path, &in, columns, (int64_t)size);
}
