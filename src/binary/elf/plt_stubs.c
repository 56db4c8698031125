#include "binary/elf/plt_stubs.h"

#include <elf.h>

#define X86_ALIGNMENT 8
#define RETPOLINE_SIZE 32

static bool take_opcode(struct cursor *c, const char *opcode)
{
	bool is_next = bytes_start_with(cursor_rest(c), opcode, strlen(opcode));
	cursor_skip(c, is_next ? strlen(opcode) : 0);
	return is_next;
}

// What a stub goes on to before its slot is filled: push $index; jmp header.
static bool take_lazy_half(struct cursor *c, uint32_t *pushed)
{
	struct cursor half = *c;
	if (!take_opcode(&half, "\x68"))
		return false;
	*pushed = take_u32(&half);
	take_opcode(&half, "\xf2"); // bnd
	if (!take_opcode(&half, "\xe9"))
		return false;
	cursor_skip(&half, 4);
	*c = half;
	return true;
}

// The instruction that reads the slot, up to its operand.
static enum stub_kind take_slot_opcode(struct cursor *c, bool is_64_bit, bool *is_retpoline)
{
	if (take_opcode(c, is_64_bit ? "\x41\xbb" : "\xb9")) // mold: mov $index, %r11d or %ecx
		cursor_skip(c, 4);
	take_opcode(c, "\xf2");		// bnd
	if (take_opcode(c, "\xff\x25")) // jmp *slot
		return STUB_BY_SLOT;
	if (!is_64_bit && take_opcode(c, "\xff\xa3")) // jmp *slot(%ebx)
		return STUB_BY_GOT_OFFSET;
	*is_retpoline = true;
	// mov slot, %r11; or push %eax; mov slot, %eax
	if (take_opcode(c, is_64_bit ? "\x4c\x8b\x1d" : "\x50\xa1"))
		return STUB_BY_SLOT;
	return !is_64_bit && take_opcode(c, "\x50\x8b\x83") ? STUB_BY_GOT_OFFSET : STUB_NONE;
}

static struct stub decode_x86(struct cursor c, uint64_t address, bool is_64_bit)
{
	size_t all = c.left;
	uint32_t pushed;
	take_opcode(&c, is_64_bit ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb"); // endbr
	// With a second PLT, the first keeps only the lazy half of each stub.
	if (take_lazy_half(&c, &pushed))
		return (struct stub){ STUB_BY_INDEX,
				      is_64_bit ? pushed : pushed / sizeof(Elf32_Rel),
				      align_up(all - c.left, X86_ALIGNMENT) };
	bool is_retpoline = false;
	struct stub stub = { take_slot_opcode(&c, is_64_bit, &is_retpoline) };
	uint32_t operand = take_u32(&c);
	if (c.failed || !stub.kind)
		return (struct stub){ .size = X86_ALIGNMENT };
	stub.value = is_64_bit ? address + (all - c.left) + (int32_t)operand : operand;
	take_lazy_half(&c, &pushed);
	stub.size = align_up(all - c.left, X86_ALIGNMENT);
	if (is_retpoline) // a jump, not a call, is the short form that -z now gives
		stub.size = take_opcode(&c, "\xe9") ? RETPOLINE_SIZE / 2 : RETPOLINE_SIZE;
	return stub;
}

// Takes the next instruction if its bits under `mask` are `pattern`.
static bool take_matching(struct cursor *c, uint32_t mask, uint32_t pattern, uint32_t *instruction)
{
	struct cursor after = *c;
	uint32_t next = take_u32(&after);
	if (after.failed || (next & mask) != pattern)
		return false;
	*c = after;
	*instruction = next;
	return true;
}

static bool take_exactly(struct cursor *c, uint32_t instruction)
{
	return take_matching(c, UINT32_MAX, instruction, &instruction);
}

static uint64_t sign_extend(uint64_t value, unsigned bits)
{
	uint64_t sign = UINT64_C(1) << (bits - 1);
	return (value ^ sign) - sign;
}

// Each of these takes a stub, and gives the address of its slot; 0 if it is no stub.

static uint64_t take_aarch64(struct cursor *c, uint64_t address)
{
	uint32_t page, load, add;
	address += take_exactly(c, 0xd503245f) ? 4 : 0;		// bti c
	if (!take_matching(c, 0x9f00001f, 0x90000010, &page) || // adrp x16, slot
	    !take_matching(c, 0xffc003ff, 0xf9400211, &load))	// ldr x17, [x16, slot]
		return 0;
	take_matching(c, 0xffc003ff, 0x91000210, &add); // add x16, x16, slot
	take_exactly(c, 0xd503219f);			// autia1716
	if (!take_exactly(c, 0xd61f0220))		// br x17
		return 0;
	for (int i = 0; i < 2; i++)
		take_exactly(c, 0xd503201f); // nop
	uint64_t pages = sign_extend((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
	return (address & ~UINT64_C(0xfff)) + (pages << 12) + (uint64_t)(load >> 10 & 0xfff) * 8;
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, rotation = instruction >> 7 & 30;
	return value >> rotation | value << (-rotation & 31);
}

static uint64_t take_arm(struct cursor *c, uint64_t address)
{
	uint32_t instruction, pc = address + 8;
	pc += take_matching(c, 0xffff, 0x4778, &instruction) ? 4 : 0; // from Thumb: bx pc
	// ldr ip, distance; add ip, ip, pc; ldr pc, [ip]
	if (take_exactly(c, 0xe59fc004))
		return take_exactly(c, 0xe08cc00f) && take_exactly(c, 0xe59cf000)
			       ? pc + 4 + take_u32(c)
			       : 0;
	if (!take_matching(c, 0xfffff000, 0xe28fc000, &instruction)) // add ip, pc, part
		return 0;
	uint32_t slot = pc + arm_immediate(instruction);
	for (int i = 0; i < 2; i++)
		if (take_matching(c, 0xfffff000, 0xe28cc000, &instruction)) // add ip, ip, part
			slot += arm_immediate(instruction);
	if (!take_matching(c, 0xfffff000, 0xe5bcf000, &instruction)) // ldr pc, [ip, rest]!
		return 0;
	take_exactly(c, 0xd4d4d4d4); // lld's padding
	return slot + (instruction & 0xfff);
}

static uint64_t take_riscv(struct cursor *c, uint64_t address)
{
	uint32_t high, load;
	address += take_matching(c, 0xfff, 0x017, &high) ? 4 : 0; // lpad
	if (!take_matching(c, 0xfff, 0xe17, &high) ||		  // auipc t3, slot
	    !take_matching(c, 0xfffff, 0xe3e03, &load) ||	  // ld t3, slot(t3)
	    !take_exactly(c, 0x000e0367))			  // jalr t1, t3
		return 0;
	if (!take_exactly(c, 0x00000013))    // nop
		take_exactly(c, 0x00100073); // ebreak
	return address + sign_extend(high & 0xfffff000, 32) + sign_extend(load >> 20, 12);
}

struct stub plt_decode_stub(enum arch arch, struct bytes code, uint64_t address)
{
	struct cursor c = cursor_over(code, HOST_IS_BIG_ENDIAN); // whatever the order of data is
	uint64_t slot;
	switch (arch) {
	case ARCH_X86_64:
	case ARCH_I386:
		return decode_x86(c, address, arch == ARCH_X86_64);
	case ARCH_AARCH64:
		slot = take_aarch64(&c, address);
		break;
	case ARCH_ARM:
		slot = take_arm(&c, address);
		break;
	case ARCH_RISCV64:
		slot = take_riscv(&c, address);
		break;
	default:
		return (struct stub){ .size = code.size };
	}
	return slot ? (struct stub){ STUB_BY_SLOT, slot, code.size - c.left }
		    : (struct stub){ .size = 4 };
}
