// 32-bit ARM, and its older instruction set. Thumb is in thumb.c.
//
// Conditional instructions are run as if their condition held, which is one of the ways through.
#include "unwind/cpu/arm.h"
#include "unwind/rows.h"

#define ALWAYS 0xe
#define UNCONDITIONAL 0xf
#define WORDS_TO_JUDGE_BY 32

// DWARF, perf and a signal's context agree.
static const uint8_t order[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, ARM_SP, ARM_LR, ARM_PC };

// Each is mov r7, #173 or #119, and svc #0.
static const struct trampoline trampolines[] = {
	{ CODE("\xad\x70\xa0\xe3\0\0\0\xef"), 160 },
	{ CODE("\x77\x70\xa0\xe3\0\0\0\xef"), 32 },
	{ CODE("\x4f\xf0\xad\x07\0\xdf"), 160 },
	{ CODE("\x4f\xf0\x77\x07\0\xdf"), 32 },
	{ CODE("\xad\x27\0\xdf"), 160 },
	{ CODE("\x77\x27\0\xdf"), 32 },
	{ { 0 } },
};

static const struct bytes thread_exits[] = {
	CODE("\x01\x70\xa0\xe3\0\0\0\xef"), // mov r7, #1; svc #0
	CODE("\x4f\xf0\x01\x07\0\xdf"),	    // the same in Thumb
	CODE("\x01\x27\0\xdf"),		    // and with movs
	{ 0 },
};

static struct transfer flow_after_load(const struct path *path, bool loads_pc, unsigned base)
{
	if (!loads_pc)
		return flow_of(FLOW_NEXT);
	return flow_of(base == path->cpu->sp ? FLOW_RETURN : FLOW_NOWHERE);
}

static void move(struct path *path, bool is_load, unsigned column, unsigned base, int64_t offset)
{
	if (is_load)
		path_load(path, column, base, offset);
	else
		path_store(path, column, base, offset);
}

struct transfer arm_access_memory(struct path *path, struct arm_access access)
{
	int32_t at = access.moves_base ? 0 : access.offset;
	if (access.moves_base && access.is_indexed_first)
		path_add(path, access.base, access.base, access.offset);
	move(path, access.is_load, access.second, access.base, at + 4);
	move(path, access.is_load, access.first, access.base, at);
	if (access.moves_base && !access.is_indexed_first)
		path_add(path, access.base, access.base, access.offset);
	return flow_after_load(path, access.is_load && access.first == ARM_PC, access.base);
}

struct transfer arm_access_many(struct path *path, uint32_t instruction)
{
	bool is_before = field(instruction, 24, 1), is_up = field(instruction, 23, 1);
	bool is_load = field(instruction, 20, 1);
	unsigned base = field(instruction, 16, 4), list = field(instruction, 0, 16);
	int size = 4 * __builtin_popcount(list);
	int at = (is_up ? 0 : -size) + (is_before == is_up ? 4 : 0);
	for (unsigned left = list; left; left &= left - 1, at += 4)
		move(path, is_load, __builtin_ctz(left), base, at);
	if (field(instruction, 21, 1))
		path_add(path, base, base, is_up ? size : -size);
	return flow_after_load(path, is_load && list >> ARM_PC, base);
}

void arm_access_vectors(struct path *path, uint32_t instruction)
{
	int64_t size = 4 * (int64_t)field(instruction, 0, 8);
	if ((instruction & 0x0e2f0e00) == 0x0c2d0a00)
		path_add(path, ARM_SP, ARM_SP, field(instruction, 23, 1) ? size : -size);
}

struct transfer arm_add(struct path *path, unsigned to, unsigned from, int64_t amount)
{
	if (to == ARM_PC && from != ARM_LR)
		return flow_of(FLOW_INDIRECT_JUMP);
	path_add(path, to, from, amount);
	return flow_of(to == ARM_PC ? FLOW_RETURN : FLOW_NEXT);
}

static struct transfer run_arithmetic(struct path *path, uint32_t in)
{
	enum {
		SUBTRACT = 2,
		ADD = 4,
		MOVE = 13
	};
	unsigned operation = field(in, 21, 4), to = field(in, 12, 4);
	int64_t amount = rotate_right(field(in, 0, 8), 2 * field(in, 8, 4));
	bool has_immediate = field(in, 25, 1);
	if (operation >> 2 == 2 || (!has_immediate && (in & 0x90) == 0x90))
		return flow_of(FLOW_NEXT); // comparisons, and what else shares this space
	if (has_immediate && (operation == ADD || operation == SUBTRACT))
		return arm_add(path, to, field(in, 16, 4), operation == ADD ? amount : -amount);
	bool is_copy = !has_immediate && operation == MOVE && !field(in, 4, 8);
	return arm_add(path, to, is_copy ? field(in, 0, 4) : NO_REGISTER, 0);
}

static struct arm_access access_of(uint32_t in, int32_t offset)
{
	return (struct arm_access){
		.is_load = field(in, 20, 1),
		.is_indexed_first = field(in, 24, 1),
		.moves_base = !field(in, 24, 1) || field(in, 21, 1),
		.first = field(in, 12, 4),
		.second = NO_REGISTER,
		.base = field(in, 16, 4),
		.offset = field(in, 23, 1) ? offset : -offset,
	};
}

static struct transfer run_unless_branch(struct path *path, uint32_t in)
{
	struct arm_access access;
	if ((in & 0x0ffffff0) == 0x012fff10) // bx
		return arm_add(path, ARM_PC, field(in, 0, 4), 0);
	if ((in & 0x0ffffff0) == 0x012fff30) // blx
		return flow_of(FLOW_INDIRECT_CALL);
	if ((in & 0x0e5000d0) == 0x004000d0) { // ldrd, strd
		access = access_of(in, (int32_t)(field(in, 8, 4) << 4 | field(in, 0, 4)));
		access.is_load = !field(in, 5, 1);
		access.second = access.first + 1;
		return arm_access_memory(path, access);
	}
	switch (field(in, 25, 3)) {
	case 0:
	case 1:
		return run_arithmetic(path, in);
	case 2:
		access = access_of(in, (int32_t)field(in, 0, 12));
		access.first = field(in, 22, 1) ? NO_REGISTER : access.first;
		return arm_access_memory(path, access);
	case 3: // ldr pc by a register, or udf
		return flow_of((in & 0x0010f010) == 0x0010f000 || (in & 0x01f000f0) == 0x01f000f0
				       ? FLOW_NOWHERE
				       : FLOW_NEXT);
	case 4:
		return arm_access_many(path, in);
	default:
		arm_access_vectors(path, in);
		return flow_of(FLOW_NEXT);
	}
}

static struct transfer run(struct path *path, struct cursor *code)
{
	if (path->is_thumb)
		return thumb_run(path, code);
	uint32_t in = take_u32(code);
	unsigned condition = field(in, 28, 4);
	if (field(in, 25, 3) == 5) {
		bool is_call = condition == UNCONDITIONAL || field(in, 24, 1);
		bool is_taken = condition == ALWAYS || path->is_decided;
		path->is_decided = false;
		return (struct transfer){ is_call    ? FLOW_CALL
					  : is_taken ? FLOW_JUMP
						     : FLOW_BRANCH,
					  8 + 4 * signed_field(in, 0, 24) };
	}
	if (condition == UNCONDITIONAL)
		return flow_of(FLOW_NEXT);
	int32_t sp = path->registers[ARM_SP].offset;
	struct transfer transfer = run_unless_branch(path, in);
	path->is_decided |= condition != ALWAYS && path->registers[ARM_SP].offset != sp;
	return transfer;
}

// Positive for a word that looks like an ARM instruction, and negative for two halves of Thumb.
// Most of the former are unconditional arithmetic, loads and stores, and the rest mostly branches.
static int likeness_to_arm(uint32_t word)
{
	unsigned condition = field(word, 28, 4), kind = field(word, 24, 4);
	bool is_usual = kind >= 1 && kind <= 5;
	if (condition == ALWAYS)
		return is_usual ? 2 : 0;
	if (condition == UNCONDITIONAL) // vector instructions, or Thumb's calls and long loads
		return kind == 0 || kind == 7 || kind == 8 ? -1 : 0;
	return is_usual || kind == 0xa ? 0 : -1;
}

bool arm_is_thumb(struct binary *binary, uint64_t address)
{
	struct symbol symbol;
	if (address % 4)
		return true;
	if (binary_symbol_at(binary, SYMBOLS_OF_CODE, address, &symbol) &&
	    !(symbol.flags & SYMBOL_UNSIZED))
		return symbol.flags & SYMBOL_THUMB;
	uint64_t first = address - MIN(address, WORDS_TO_JUDGE_BY / 2 * sizeof(uint32_t));
	struct cursor code = code_cursor(elf_bytes_at(binary_elf(binary), first));
	int likeness = 0;
	for (int i = 0; i < WORDS_TO_JUDGE_BY && code.left; i++)
		likeness += likeness_to_arm(take_u32(&code));
	return likeness <= 0;
}

const struct cpu cpu_arm = {
	.arch = ARCH_ARM,
	.word_size = 4,
	.pc = ARM_PC,
	.sp = ARM_SP,
	.fp = ARM_R11,
	.link = ARM_LR,
	.callee_saved = REGISTER_BITS(ARM_R4, ARM_R11),
	.frame_registers = REGISTER_BIT(ARM_R7) | REGISTER_BIT(ARM_R11),
	.perf_pc = ARM_PC,
	.perf_sp = ARM_SP,
	.perf_fp = ARM_R11,
	.perf_link = ARM_LR,
	.shortest_call = 2,
	.longest_call = 4,
	CPU_TABLES(order, order),
};
