// An x86 instruction, decoded as far as finding a frame needs.
#pragma once

#include "unwind/cpu/cpu.h"

// What the opcodes are numbered from that follow 0x0f, 0x0f 0x38 and 0x0f 0x3a.
#define TWO_BYTE 0x100
#define AFTER_38 0x200
#define AFTER_3A 0x300

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

struct x86_operation {
	bool is_64_bit, has_size_prefix, has_address_prefix, is_vector;
	uint8_t last_prefix; // of 0xf2 and 0xf3, which tell some vector instructions apart
	uint8_t rex;
	uint8_t third; // the register that a vector prefix names
	unsigned opcode;
	// The ModRM operands, as they are encoded. `base` is NO_REGISTER unless the operand is a
	// register, or memory at a register plus `displacement`.
	uint8_t reg, base;
	bool is_memory, is_pc_relative;
	int64_t displacement, immediate;
};

static inline unsigned register_in_opcode(const struct x86_operation *in)
{
	return field(in->opcode, 0, 3) | (in->rex & REX_B ? 8 : 0);
}

// `in` has only `is_64_bit` set, and no `base`. False if we cannot go on past the instruction.
bool x86_take_operation(struct cursor *c, struct x86_operation *in);
// A bit for each general register that it may write, as they are encoded. What a push, a pop or a
// call does to them is left out.
unsigned x86_written_registers(const struct x86_operation *in);
