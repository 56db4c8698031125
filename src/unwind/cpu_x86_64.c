#include "unwind/x86.h"

// clang-format off
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
#define NO NO_REGISTER

static const uint8_t encoded_order[] = {
	RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15,
};
static const uint8_t perf_order[] = {
	RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, NO, NO, NO, NO, NO, NO, NO,
	R8, R9, R10, R11, R12, R13, R14, R15,
};
static const uint8_t context_order[] = {
	R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP,
};
// clang-format on

static const struct trampoline trampolines[] = {
	{ CODE("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 40 }, // mov $15, %rax; syscall
	{ CODE("\xb8\x0f\0\0\0\x0f\x05"), 40 },		// mov $15, %eax; syscall
	{ { 0 } },
};

static const struct bytes thread_exits[] = {
	CODE("\xb8\x3c\0\0\0\x0f\x05"), // mov $60, %eax; syscall
	CODE("\xb0\x3c\x0f\x05"),	// mov $60, %al; syscall
	{ 0 },
};

static struct transfer run(struct path *path, struct cursor *code)
{
	return x86_run(path, code, encoded_order);
}

const struct cpu cpu_x86_64 = {
	.arch = ARCH_X86_64,
	.word_size = 8,
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.link = NO_REGISTER,
	.callee_saved = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BITS(R12, R15),
	.frame_registers = REGISTER_BIT(RBP),
	.perf_pc = 8,
	.perf_sp = 7,
	.perf_fp = 6,
	.perf_order = perf_order,
	.perf_count = ARRAY_SIZE(perf_order),
	.record_ends_frame = true,
	.run = run,
	.shortest_call = 2,
	.longest_call = 7,
	.thread_exits = thread_exits,
	.trampolines = trampolines,
	.context_order = context_order,
	.context_count = ARRAY_SIZE(context_order),
};
