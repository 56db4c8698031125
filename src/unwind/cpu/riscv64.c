#include "unwind/cpu/path.h"

// DWARF has no number for the program event type; ours is that of a register that no call
// preserves.
enum {
	ZERO,
	RA,
	SP,
	T1 = 6,
	S0 = 8,
	S1,
	S2 = 18,
	S11 = 27,
	PC = 32
};

enum {
	OP_LOAD = 0x03,
	OP_IMMEDIATE = 0x13,
	OP_STORE = 0x23,
	OP_REGISTER = 0x33,
	OP_BRANCH = 0x63,
	OP_JALR = 0x67,
	OP_JAL = 0x6f,
	DOUBLE_WORD = 3,
	EBREAK = 0x00100073,
};

// perf and a signal's context agree.
static const uint8_t order[] = { PC, 1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10, 11, 12, 13, 14, 15,
				 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };

static const struct trampoline trampolines[] = {
	{ CODE("\x93\x08\xb0\x08\x73\0\0\0"), 304 }, // li a7, 139; ecall
	{ { 0 } },
};

static const struct bytes thread_exits[] = {
	CODE("\x93\x08\xd0\x05\x73\0\0\0"), // li a7, 93; ecall
	{ 0 },
};

// Moves bits of an instruction to their place in a number. The encodings scatter them.
static uint32_t bits(uint32_t in, unsigned low, unsigned count, unsigned to)
{
	return field(in, low, count) << to;
}

static struct transfer run_jalr(struct path *path, unsigned link, unsigned target)
{
	if (link != ZERO) // through another register it calls code that makes the frame for us
		return flow_of(link == RA ? FLOW_INDIRECT_CALL : FLOW_NOWHERE);
	if (target != RA)
		return flow_of(target == T1 ? FLOW_TAIL_CALL : FLOW_INDIRECT_JUMP);
	path_return(path);
	return flow_of(FLOW_RETURN);
}

static struct transfer run_full(struct path *path, uint32_t in)
{
	unsigned to = field(in, 7, 5), from = field(in, 15, 5), width = field(in, 12, 3);
	int64_t immediate = signed_field(in, 20, 12);
	uint32_t scattered;
	switch (field(in, 0, 7)) {
	case OP_IMMEDIATE:
		path_add(path, to, width ? NO_REGISTER : from, immediate);
		break;
	case OP_REGISTER:
		path_forget(path, to);
		break;
	case OP_LOAD:
		path_load(path, to, width == DOUBLE_WORD ? from : NO_REGISTER, immediate);
		break;
	case OP_STORE:
		if (width == DOUBLE_WORD)
			path_store(path, field(in, 20, 5), from, signed_field(in, 25, 7) * 32 + to);
		break;
	case OP_BRANCH:
		scattered = bits(in, 31, 1, 12) | bits(in, 7, 1, 11) | bits(in, 25, 6, 5) |
			    bits(in, 8, 4, 1);
		return (struct transfer){ FLOW_BRANCH, signed_field(scattered, 0, 13) };
	case OP_JAL:
		scattered = bits(in, 31, 1, 20) | bits(in, 12, 8, 12) | bits(in, 20, 1, 11) |
			    bits(in, 21, 10, 1);
		return (struct transfer){ to == RA     ? FLOW_CALL
					  : to == ZERO ? FLOW_JUMP
						       : FLOW_NOWHERE,
					  signed_field(scattered, 0, 21) };
	case OP_JALR:
		return run_jalr(path, to, from);
	default:
		break;
	}
	return flow_of(in == EBREAK ? FLOW_NOWHERE : FLOW_NEXT);
}

// c.jr, c.mv, c.ebreak, c.jalr and c.add.
static struct transfer run_compressed_registers(struct path *path, uint32_t in)
{
	unsigned to = field(in, 7, 5), from = field(in, 2, 5);
	bool is_second_kind = field(in, 12, 1);
	if (from == ZERO)
		return to == ZERO ? flow_of(FLOW_NOWHERE)
				  : run_jalr(path, is_second_kind ? RA : ZERO, to);
	path_add(path, to, is_second_kind ? NO_REGISTER : from, 0);
	return flow_of(FLOW_NEXT);
}

static struct transfer run_compressed(struct path *path, uint32_t in)
{
	unsigned to = field(in, 7, 5);
	uint32_t scattered;
	switch (in & 0xe003) {
	case 0x0000: // c.addi4spn
		scattered = bits(in, 11, 2, 4) | bits(in, 7, 4, 6) | bits(in, 6, 1, 2) |
			    bits(in, 5, 1, 3);
		path_add(path, S0 + field(in, 2, 3), SP, scattered);
		return flow_of(in ? FLOW_NEXT : FLOW_NOWHERE);
	case 0x0001: // c.addi
		path_add(path, to, to, signed_field(bits(in, 12, 1, 5) | field(in, 2, 5), 0, 6));
		break;
	case 0x6001: // c.addi16sp, or else c.lui
		scattered = bits(in, 12, 1, 9) | bits(in, 6, 1, 4) | bits(in, 5, 1, 6) |
			    bits(in, 3, 2, 7) | bits(in, 2, 1, 5);
		path_add(path, to, to == SP ? SP : NO_REGISTER, signed_field(scattered, 0, 10));
		break;
	case 0x6002: // c.ldsp
		path_load(path, to, SP, bits(in, 12, 1, 5) | bits(in, 5, 2, 3) | bits(in, 2, 3, 6));
		break;
	case 0xe002: // c.sdsp
		path_store(path, field(in, 2, 5), SP, bits(in, 10, 3, 3) | bits(in, 7, 3, 6));
		break;
	case 0x8002:
		return run_compressed_registers(path, in);
	case 0xa001: // c.j
		scattered = bits(in, 12, 1, 11) | bits(in, 11, 1, 4) | bits(in, 9, 2, 8) |
			    bits(in, 8, 1, 10) | bits(in, 7, 1, 6) | bits(in, 6, 1, 7) |
			    bits(in, 3, 3, 1) | bits(in, 2, 1, 5);
		return (struct transfer){ FLOW_JUMP, signed_field(scattered, 0, 12) };
	case 0xc001: // c.beqz
	case 0xe001: // c.bnez
		scattered = bits(in, 12, 1, 8) | bits(in, 10, 2, 3) | bits(in, 5, 2, 6) |
			    bits(in, 3, 2, 1) | bits(in, 2, 1, 5);
		return (struct transfer){ FLOW_BRANCH, signed_field(scattered, 0, 9) };
	default:
		break;
	}
	return flow_of(FLOW_NEXT);
}

static struct transfer run(struct path *path, struct cursor *code)
{
	uint32_t in = take_u16(code);
	if (field(in, 0, 2) != 3)
		return run_compressed(path, in);
	return run_full(path, in | (uint32_t)take_u16(code) << 16);
}

const struct cpu cpu_riscv64 = {
	.arch = ARCH_RISCV64,
	.word_size = 8,
	.pc = PC,
	.sp = SP,
	.fp = S0,
	.link = RA,
	.callee_saved = REGISTER_BITS(S0, S1) | REGISTER_BITS(S2, S11),
	.frame_registers = REGISTER_BIT(S0),
	.perf_pc = 0,
	.perf_sp = SP,
	.perf_fp = S0,
	.perf_link = RA,
	.record_offset = -16,
	.record_ends_frame = true,
	.shortest_call = 2,
	.longest_call = 4,
	CPU_TABLES(order, order),
};
