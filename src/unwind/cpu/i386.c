#include "unwind/cpu/x86.h"

enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP
};

static const uint8_t encoded_order[] = { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI };
static const uint8_t perf_order[] = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP };
// From the first general register of a `struct sigcontext`.
static const uint8_t context_order[] = { EDI, ESI, EBP,		ESP,	     EBX, EDX,
					 ECX, EAX, NO_REGISTER, NO_REGISTER, EIP };

// A handler with SA_SIGINFO returns to the first. The others are one, seen after and before a pop.
static const struct trampoline trampolines[] = {
	{ CODE("\xb8\xad\0\0\0\xcd\x80"), 176 },    // mov $173, %eax; int $0x80
	{ CODE("\xb8\x77\0\0\0\xcd\x80"), 16 },	    // mov $119, %eax; int $0x80
	{ CODE("\x58\xb8\x77\0\0\0\xcd\x80"), 20 }, // pop %eax; and the same
	{ { 0 } },
};

static const struct bytes thread_exits[] = {
	CODE("\x31\xc0\x40\xcd\x80"),	    // xor %eax, %eax; inc %eax; int $0x80
	CODE("\xb8\x01\0\0\0\x65\xff\x15"), // mov $1, %eax; call *%gs:...
	CODE("\xb8\x01\0\0\0\xcd\x80"),	    // mov $1, %eax; int $0x80
	{ 0 },
};

static struct transfer run(struct path *path, struct cursor *code)
{
	return x86_run(path, code, encoded_order);
}

const struct cpu cpu_i386 = {
	.arch = ARCH_I386,
	.word_size = 4,
	.pc = EIP,
	.sp = ESP,
	.fp = EBP,
	.callee_saved = REGISTER_BIT(EBX) | REGISTER_BITS(EBP, EDI),
	.frame_registers = REGISTER_BITS(EAX, EDI),
	X86_TRAITS,
	CPU_TABLES(perf_order, context_order),
};
