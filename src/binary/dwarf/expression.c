#include "binary/dwarf/expression.h"

#include "base/limits.h"
#include "base/work.h"

#define STACK_SIZE 64

enum {
	DW_OP_deref = 0x06,
	DW_OP_const1u = 0x08, // then signed and unsigned in turn, for sizes 1, 2, 4 and 8
	DW_OP_const8s = 0x0f,
	DW_OP_constu = 0x10,
	DW_OP_consts = 0x11,
	DW_OP_dup = 0x12,
	DW_OP_drop = 0x13,
	DW_OP_over = 0x14,
	DW_OP_pick = 0x15,
	DW_OP_swap = 0x16,
	DW_OP_rot = 0x17,
	DW_OP_abs = 0x19,
	DW_OP_and = 0x1a,
	DW_OP_div = 0x1b,
	DW_OP_minus = 0x1c,
	DW_OP_mod = 0x1d,
	DW_OP_mul = 0x1e,
	DW_OP_neg = 0x1f,
	DW_OP_not = 0x20,
	DW_OP_or = 0x21,
	DW_OP_plus = 0x22,
	DW_OP_plus_uconst = 0x23,
	DW_OP_shl = 0x24,
	DW_OP_shr = 0x25,
	DW_OP_shra = 0x26,
	DW_OP_xor = 0x27,
	DW_OP_bra = 0x28,
	DW_OP_eq = 0x29,
	DW_OP_ge = 0x2a,
	DW_OP_gt = 0x2b,
	DW_OP_le = 0x2c,
	DW_OP_lt = 0x2d,
	DW_OP_ne = 0x2e,
	DW_OP_skip = 0x2f,
	DW_OP_lit0 = 0x30,
	DW_OP_lit31 = 0x4f,
	DW_OP_reg0 = 0x50,
	DW_OP_reg31 = 0x6f,
	DW_OP_breg0 = 0x70,
	DW_OP_breg31 = 0x8f,
	DW_OP_regx = 0x90,
	DW_OP_bregx = 0x92,
	DW_OP_deref_size = 0x94,
	DW_OP_nop = 0x96,
};

// Any fault fails `code`, which ends the run.
struct evaluator {
	const struct expression_context *context;
	struct bytes whole;
	struct cursor code;
	size_t depth;
	uint64_t stack[STACK_SIZE];
};

static uint64_t fault(struct evaluator *e)
{
	cursor_fail(&e->code);
	return 0;
}

static void push(struct evaluator *e, uint64_t value)
{
	if (e->depth == STACK_SIZE)
		fault(e);
	else
		e->stack[e->depth++] = e->context->address_size == 4 ? (uint32_t)value : value;
}

static uint64_t peek(struct evaluator *e, size_t from_top)
{
	return from_top < e->depth ? e->stack[e->depth - 1 - from_top] : fault(e);
}

static uint64_t pop(struct evaluator *e)
{
	return e->depth ? e->stack[--e->depth] : fault(e);
}

static int64_t sign_extended(uint64_t value, unsigned size)
{
	unsigned unused = 64 - 8 * size;
	return (int64_t)(value << unused) >> unused;
}

static uint64_t register_value(struct evaluator *e, uint64_t column)
{
	bool is_known = column < 64 && e->context->known_registers >> column & 1;
	return is_known ? e->context->registers[column] : fault(e);
}

static uint64_t memory_value(struct evaluator *e, uint64_t address, unsigned size)
{
	uint64_t value;
	bool is_read =
		!e->code.failed && e->context->read(e->context->context, address, size, &value);
	return is_read ? value : fault(e);
}

static uint64_t apply_binary(struct evaluator *e, uint8_t opcode)
{
	uint64_t b = pop(e), a = pop(e);
	int64_t signed_a = sign_extended(a, e->context->address_size);
	int64_t signed_b = sign_extended(b, e->context->address_size);
	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		return !b ? fault(e) : signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:
		return b ? a % b : fault(e);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return signed_a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_lt:
		return signed_a < signed_b;
	default:
		return fault(e);
	}
}

static uint64_t take_constant(struct evaluator *e, uint8_t opcode)
{
	unsigned size = 1U << (opcode - DW_OP_const1u) / 2;
	uint64_t value = take_uint(&e->code, size);
	return (opcode - DW_OP_const1u) % 2 ? (uint64_t)sign_extended(value, size) : value;
}

// The operations that push one result.
static uint64_t compute(struct evaluator *e, uint8_t opcode)
{
	struct cursor *c = &e->code;
	uint64_t value;
	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_const1u ... DW_OP_const8s:
		return take_constant(e, opcode);
	case DW_OP_constu:
		return take_uleb(c);
	case DW_OP_consts:
		return take_sleb(c);
	case DW_OP_reg0 ... DW_OP_reg31:
		return register_value(e, opcode - DW_OP_reg0);
	case DW_OP_regx:
		return register_value(e, take_uleb(c));
	case DW_OP_breg0 ... DW_OP_breg31:
	case DW_OP_bregx:
		value = register_value(e, opcode == DW_OP_bregx ? take_uleb(c)
								: (uint64_t)opcode - DW_OP_breg0);
		return value + take_sleb(c);
	case DW_OP_dup:
	case DW_OP_over:
		return peek(e, opcode == DW_OP_over);
	case DW_OP_pick:
		return peek(e, take_u8(c));
	case DW_OP_deref:
	case DW_OP_deref_size:
		value = pop(e);
		return memory_value(e, value,
				    opcode == DW_OP_deref ? e->context->address_size : take_u8(c));
	case DW_OP_abs:
		value = pop(e);
		return sign_extended(value, e->context->address_size) < 0 ? -value : value;
	case DW_OP_neg:
		return -pop(e);
	case DW_OP_not:
		return ~pop(e);
	case DW_OP_plus_uconst:
		value = pop(e);
		return value + take_uleb(c);
	default:
		return apply_binary(e, opcode);
	}
}

// Moves the top value below the `count` values under it.
static void sink_top(struct evaluator *e, size_t count)
{
	if (e->depth <= count) {
		fault(e);
		return;
	}
	uint64_t *lowest = &e->stack[e->depth - 1 - count], top = lowest[count];
	memmove(lowest + 1, lowest, count * sizeof *lowest);
	*lowest = top;
}

static void jump_if(struct evaluator *e, bool is_taken)
{
	int16_t distance = (int16_t)take_u16(&e->code);
	if (is_taken && !e->code.failed)
		e->code =
			cursor_at(e->whole, e->whole.size - e->code.left + distance, e->code.swap);
}

static void step(struct evaluator *e)
{
	uint8_t opcode = take_u8(&e->code);
	if (opcode == DW_OP_drop)
		pop(e);
	else if (opcode == DW_OP_swap || opcode == DW_OP_rot)
		sink_top(e, opcode == DW_OP_swap ? 1 : 2);
	else if (opcode == DW_OP_skip || opcode == DW_OP_bra)
		jump_if(e, opcode == DW_OP_skip || pop(e));
	else if (opcode != DW_OP_nop)
		push(e, compute(e, opcode));
}

bool expression_evaluate(struct bytes code, const struct expression_context *context,
			 const uint64_t *initial, uint64_t *result)
{
	struct evaluator e; // the stack needs no zeroing
	e.context = context;
	e.whole = code;
	e.code = cursor_over(code, context->swap);
	e.depth = 0;
	if (initial)
		push(&e, *initial);
	for (unsigned steps = 0; e.code.left; steps++) {
		if (steps == LIMIT_EXPRESSION_STEPS)
			return false;
		step(&e);
		work_add(1);
	}
	*result = pop(&e);
	return !e.code.failed;
}
