#include "unwind/cpu/path.h"
#include "unwind/rows.h"

// Register 31 is the stack pointer in some places, and zero in others.
enum {
	X19 = 19,
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32
};

#define NOP 0xd503201f
// How far a prologue may go on between saving the frame record and linking it.
#define LONGEST_PROLOGUE 16

// DWARF, perf and a signal's context agree.
static const uint8_t order[] = { 0,  1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10, 11, 12, 13, 14, 15, 16,
				 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC };

static const struct trampoline trampolines[] = {
	{ CODE("\x68\x11\x80\xd2\x01\0\0\xd4"), 312 }, // mov x8, #139; svc #0
	{ { 0 } },
};

static const struct bytes thread_exits[] = {
	CODE("\xa8\x0b\x80\xd2\x01\0\0\xd4"), // mov x8, #93; svc #0
	{ 0 },
};

static unsigned general(unsigned number)
{
	return number == SP ? NO_REGISTER : number;
}

static void move(struct path *path, bool is_load, unsigned column, unsigned base, int64_t offset)
{
	if (is_load)
		path_load(path, general(column), base, offset);
	else
		path_store(path, general(column), base, offset);
}

enum indexing {
	POST_INDEX = 1,
	PRE_INDEX = 3
};

// ldp and stp. Those of other registers than X ones matter only if they move their base.
static void run_pair(struct path *path, uint32_t in)
{
	unsigned base = field(in, 5, 5), indexing = field(in, 23, 2), width = field(in, 30, 2);
	bool is_vector = field(in, 26, 1), is_load = field(in, 22, 1);
	int64_t scale = is_vector ? 4 << width : width == 2 ? 8 : width == 1 && !is_load ? 16 : 4;
	int64_t offset = signed_field(in, 15, 7) * scale;
	if (indexing == PRE_INDEX)
		path_add(path, base, base, offset);
	if (!is_vector && width == 2) {
		int64_t at = indexing & 1 ? 0 : offset;
		// The base itself may be loaded first, as in ldp x29, x30, [x29].
		move(path, is_load, field(in, 10, 5), base, at + 8);
		move(path, is_load, field(in, 0, 5), base, at);
	}
	if (indexing == POST_INDEX)
		path_add(path, base, base, offset);
}

// ldr and str with a nine-bit offset.
static void run_single(struct path *path, uint32_t in)
{
	unsigned base = field(in, 5, 5), indexing = field(in, 10, 2);
	int64_t offset = signed_field(in, 12, 9);
	if (indexing == PRE_INDEX)
		path_add(path, base, base, offset);
	if ((in & 0xff800000) == 0xf8000000)
		move(path, field(in, 22, 1), field(in, 0, 5), base, indexing & 1 ? 0 : offset);
	if (indexing == POST_INDEX)
		path_add(path, base, base, offset);
}

static bool is_add_immediate(uint32_t in)
{
	return (in & 0xbf800000) == 0x91000000;
}

static void run_data(struct path *path, uint32_t in)
{
	unsigned to = field(in, 0, 5), from = field(in, 5, 5);
	bool may_write_sp = (in & 0x3fe00000) == 0x0b200000 || // add, sub by a register
			    ((in & 0x1f800000) == 0x12000000 && field(in, 29, 2) != 3) || // and
			    (in & 0xffa0f000) == 0x04205000; // addvl, addpl
	if (is_add_immediate(in)) {
		int64_t amount = (int64_t)field(in, 10, 12) << (field(in, 22, 1) ? 12 : 0);
		path_add(path, to, from, field(in, 30, 1) ? -amount : amount);
	} else if ((in & 0x3a000000) == 0x28000000) {
		run_pair(path, in);
	} else if ((in & 0x3b200000) == 0x38000000) {
		run_single(path, in);
	} else if ((in & 0xff800000) == 0xf9000000) {
		move(path, field(in, 22, 1), to, from, 8 * (int64_t)field(in, 10, 12));
	} else if (may_write_sp || ((in & 0xffe0ffe0) == 0xaa0003e0 && to != SP)) { // or mov
		path_forget(path, to);
	}
}

// br, blr and ret, with and without pointer authentication.
static struct transfer run_register_branch(struct path *path, uint32_t in)
{
	enum {
		BR,
		BLR,
		RET
	};
	unsigned operation = field(in, 21, 3), target = field(in, 5, 5);
	if (operation == BLR)
		return flow_of(FLOW_INDIRECT_CALL);
	if (operation == BR)
		return flow_of(FLOW_INDIRECT_JUMP);
	if (operation != RET || (target != LR && !field(in, 11, 1)))
		return flow_of(FLOW_NOWHERE);
	path_return(path);
	return flow_of(FLOW_RETURN);
}

static struct transfer run(struct path *path, struct cursor *code)
{
	uint32_t in = take_u32(code);
	if ((in & 0x7c000000) == 0x14000000)
		return (struct transfer){ in >> 31 ? FLOW_CALL : FLOW_JUMP,
					  4 * signed_field(in, 0, 26) };
	if ((in & 0xff000000) == 0x54000000 || (in & 0x7e000000) == 0x34000000) // b.cond, cbz
		return (struct transfer){ FLOW_BRANCH, 4 * signed_field(in, 5, 19) };
	if ((in & 0x7e000000) == 0x36000000) // tbz
		return (struct transfer){ FLOW_BRANCH, 4 * signed_field(in, 5, 14) };
	if ((in & 0xfe000000) == 0xd6000000)
		return run_register_branch(path, in);
	if (in >> 16 == 0 || (in & 0xffe0001f) == 0xd4200000) // udf, brk
		return flow_of(FLOW_NOWHERE);
	run_data(path, in);
	return flow_of(in == NOP ? FLOW_PADDING : FLOW_NEXT);
}

bool aarch64_has_no_frame_record(const struct site *site, const struct found_row *found)
{
	if (binary_is_in_plt(site->binary, site->pc))
		return true;
	if ((found->kind != ROW_SURE && found->kind != ROW_GUESSED) || found->row.is_signal_frame)
		return false;
	uint8_t link = found->row.registers[LR].kind;
	if (link == CFI_UNSPECIFIED || link == CFI_SAME_VALUE)
		return true;
	struct cursor code = code_cursor(site_code_at(site, site->pc));
	struct path path;
	path_start(&path, site->cpu, site->pc, false);
	for (int i = 0; i < LONGEST_PROLOGUE && run(&path, &code).flow <= FLOW_PADDING; i++)
		if (path.registers[FP].kind == VALUE_IS && path.registers[FP].base == SP)
			return true;
	return false;
}

const struct cpu cpu_aarch64 = {
	.arch = ARCH_AARCH64,
	.word_size = 8,
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.link = LR,
	.callee_saved = REGISTER_BITS(X19, FP),
	.frame_registers = REGISTER_BIT(FP),
	.signs_pointers = true,
	.perf_pc = PC,
	.perf_sp = SP,
	.perf_fp = FP,
	.perf_link = LR,
	.shortest_call = 4,
	.longest_call = 4,
	CPU_TABLES(order, order),
};
