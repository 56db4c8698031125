#include "unwind/cpu/x86.h"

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
	.callee_saved = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | REGISTER_BITS(R12, R15),
	.frame_registers = REGISTER_BITS(RAX, R15),
	.skim = x86_64_skim,
	X86_TRAITS,
	CPU_TABLES(perf_order, context_order),
};
