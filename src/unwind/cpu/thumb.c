// The Thumb instructions of 32-bit ARM. A long one is held with its first half on top.
#include "unwind/cpu/arm.h"

// The program event type reads this far ahead.
#define AHEAD 4
// The long forms of push and pop.
#define PUSH 0xe92d0000
#define POP 0xe8bd0000

// add, cmp, mov, bx and blx, of any register.
static struct transfer run_high_registers(struct path *path, uint32_t in)
{
	unsigned to = field(in, 7, 1) << 3 | field(in, 0, 3), from = field(in, 3, 4);
	switch (field(in, 8, 2)) {
	case 0:
		return arm_add(path, to, NO_REGISTER, 0);
	case 2:
		return arm_add(path, to, from, 0);
	case 3:
		return field(in, 7, 1) ? flow_of(FLOW_INDIRECT_CALL)
				       : arm_add(path, ARM_PC, from, 0);
	default:
		return flow_of(FLOW_NEXT);
	}
}

static struct transfer run_short(struct path *path, uint32_t in)
{
	unsigned low = field(in, 8, 3);
	int64_t byte = field(in, 0, 8), small = field(in, 6, 3);
	switch (in >> 8) {
	case 0x1c ... 0x1f:
		return arm_add(path, field(in, 0, 3), field(in, 3, 3), in & 0x200 ? -small : small);
	case 0x30 ... 0x3f:
		return arm_add(path, low, low, in & 0x800 ? -byte : byte);
	case 0x44 ... 0x47:
		return run_high_registers(path, in);
	case 0xa8 ... 0xaf:
		return arm_add(path, low, ARM_SP, 4 * byte);
	case 0xb0:
		return arm_add(path, ARM_SP, ARM_SP, (in & 0x80 ? -4 : 4) * (byte & 0x7f));
	case 0xb4 ... 0xb5:
		return arm_access_many(path, PUSH | field(in, 8, 1) << ARM_LR | byte);
	case 0xbc ... 0xbd:
		return arm_access_many(path, POP | field(in, 8, 1) << ARM_PC | byte);
	case 0xb1: // cbz and cbnz
	case 0xb3:
	case 0xb9:
	case 0xbb:
		return (struct transfer){ FLOW_BRANCH,
					  AHEAD + (field(in, 9, 1) << 6 | field(in, 3, 5) << 1) };
	case 0xd0 ... 0xdd:
		return (struct transfer){ FLOW_BRANCH, AHEAD + 2 * signed_field(in, 0, 8) };
	case 0xe0 ... 0xe7:
		return (struct transfer){ FLOW_JUMP, AHEAD + 2 * signed_field(in, 0, 11) };
	case 0xbe: // bkpt
	case 0xde: // udf
		return flow_of(FLOW_NOWHERE);
	default:
		return flow_of(FLOW_NEXT);
	}
}

static struct transfer run_branch(uint32_t in)
{
	uint32_t sign = field(in, 26, 1), j1 = field(in, 13, 1), j2 = field(in, 11, 1);
	if (in & 0x5000) {
		uint32_t halves = sign << 23 | (j1 == sign) << 22 | (j2 == sign) << 21 |
				  field(in, 16, 10) << 11 | field(in, 0, 11);
		return (struct transfer){ in & 0x4000 ? FLOW_CALL : FLOW_JUMP,
					  AHEAD + 2 * signed_field(halves, 0, 24) };
	}
	if (field(in, 23, 3) == 7) // no condition: hints, barriers and udf
		return flow_of((in & 0x07f02000) == 0x07f02000 ? FLOW_NOWHERE : FLOW_NEXT);
	uint32_t halves =
		sign << 19 | j2 << 18 | j1 << 17 | field(in, 16, 6) << 11 | field(in, 0, 11);
	return (struct transfer){ FLOW_BRANCH, AHEAD + 2 * signed_field(halves, 0, 20) };
}

static struct transfer run_immediate(struct path *path, uint32_t in)
{
	enum {
		ADD = 0x08,
		SUBTRACT = 0x0d,
		ADD_WIDE = 0x10,
		SUBTRACT_WIDE = 0x15
	};
	unsigned operation = field(in, 21, 5), to = field(in, 8, 4), from = field(in, 16, 4);
	uint32_t amount = field(in, 26, 1) << 11 | field(in, 12, 3) << 8 | field(in, 0, 8);
	if (to == ARM_PC) // a comparison
		return flow_of(FLOW_NEXT);
	// Short of a rotation, the top bits ask for a repeated byte, which is no frame's size.
	if (operation < ADD_WIDE && amount >= 0x400)
		amount = rotate_right(0x80 | field(amount, 0, 7), amount >> 7);
	else if (operation < ADD_WIDE && amount >= 0x100)
		from = NO_REGISTER;
	if (operation == ADD || operation == ADD_WIDE)
		return arm_add(path, to, from, amount);
	bool subtracts = operation == SUBTRACT || operation == SUBTRACT_WIDE;
	return arm_add(path, to, subtracts ? from : NO_REGISTER, -(int64_t)amount);
}

// ldr and str of a word.
static struct transfer run_word_access(struct path *path, uint32_t in)
{
	struct arm_access access = { .is_load = field(in, 20, 1),
				     .is_indexed_first = true,
				     .first = field(in, 12, 4),
				     .second = NO_REGISTER,
				     .base = field(in, 16, 4),
				     .offset = (int32_t)field(in, 0, 12) };
	if (!field(in, 23, 1) && !field(in, 11, 1)) { // by a register
		access.base = NO_REGISTER;
	} else if (!field(in, 23, 1)) {
		access.is_indexed_first = field(in, 10, 1);
		access.moves_base = field(in, 8, 1);
		access.offset = (field(in, 9, 1) ? 1 : -1) * (int32_t)field(in, 0, 8);
	}
	return arm_access_memory(path, access);
}

static struct transfer run_pair_access(struct path *path, uint32_t in)
{
	return arm_access_memory(
		path, (struct arm_access){
			      .is_load = field(in, 20, 1),
			      .is_indexed_first = field(in, 24, 1),
			      .moves_base = field(in, 21, 1),
			      .first = field(in, 12, 4),
			      .second = field(in, 8, 4),
			      .base = field(in, 16, 4),
			      .offset = (field(in, 23, 1) ? 4 : -4) * (int32_t)field(in, 0, 8),
		      });
}

static struct transfer run_long(struct path *path, uint32_t in, struct cursor after)
{
	if ((in & 0xf8000000) == 0xf0000000)
		return in & 0x8000 ? run_branch(in) : run_immediate(path, in);
	if ((in & 0xfe400000) == 0xe8000000)
		return arm_access_many(path, in);
	if ((in & 0xffffffe0) == 0xe8dff000) // tbb and tbh: any case of the switch will do
		return (struct transfer){
			FLOW_JUMP, AHEAD + 2 * (int64_t)take_uint(&after, 1 + field(in, 4, 1))
		};
	if ((in & 0xfe400000) == 0xe8400000 && in & 0x01200000)
		return run_pair_access(path, in);
	if ((in & 0xff600000) == 0xf8400000)
		return run_word_access(path, in);
	if ((in & 0xfe000000) == 0xea000000 && field(in, 8, 4) != ARM_PC) // arithmetic, or mov.w
		return arm_add(path, field(in, 8, 4),
			       (in & 0xffeff0f0) == 0xea4f0000 ? field(in, 0, 4) : NO_REGISTER, 0);
	if (in >> 28 == 0xe)
		arm_access_vectors(path, in);
	return flow_of(FLOW_NEXT);
}

struct transfer thumb_run(struct path *path, struct cursor *code)
{
	uint32_t first = take_u16(code);
	if (first < 0xe800)
		return run_short(path, first);
	uint32_t second = take_u16(code);
	return run_long(path, first << 16 | second, *code);
}
