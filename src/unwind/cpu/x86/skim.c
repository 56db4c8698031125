// Passes over the commonest instructions by their lengths alone, several times as fast as they can
// be run. Whatever it is unsure of, it leaves to the decoder.
#include "unwind/cpu/x86.h"
#include "unwind/cpu/x86/operation.h"

// Every instruction that is skimmed is shorter than this.
#define READ_AHEAD 16

enum {
	IMMEDIATE = 7, // These bits have its size.
	MODRM = 8,
	NAMES_REGISTER = 16, // in the ModRM byte, where others have more of the opcode
	BRANCHES = 32,
	IS_KNOWN = 64,
	PLAIN = IS_KNOWN,
	GROUP = IS_KNOWN | MODRM,
	OPERANDS = GROUP | NAMES_REGISTER,
};

#define ARITHMETIC(first) [(first)...(first) + 3] = OPERANDS, PLAIN | 1, PLAIN | 4

// clang-format off
static const uint8_t kinds[2 * TWO_BYTE] = {
	ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
	ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
	[0x63] = OPERANDS, [0x69] = OPERANDS | 4, [0x6b] = OPERANDS | 1,
	[0x70 ... 0x7f] = PLAIN | BRANCHES | 1,
	[0x80] = GROUP | 1, GROUP | 4, [0x83] = GROUP | 1,
	[0x84 ... 0x8b] = OPERANDS, [0x8d] = OPERANDS,
	[0x90] = PLAIN, [0x98 ... 0x99] = PLAIN, [0xa8] = PLAIN | 1, PLAIN | 4,
	[0xb8 ... 0xbb] = PLAIN | 4, [0xbd ... 0xbf] = PLAIN | 4,
	[0xc0 ... 0xc1] = GROUP | 1, [0xc6] = GROUP | 1, GROUP | 4, [0xd0 ... 0xd3] = GROUP,
	[0xe8] = PLAIN | 4,
	[TWO_BYTE + 0x10 ... TWO_BYTE + 0x17] = GROUP, [TWO_BYTE + 0x1f] = GROUP,
	[TWO_BYTE + 0x28 ... TWO_BYTE + 0x2f] = GROUP, [TWO_BYTE + 0x40 ... TWO_BYTE + 0x4f] = OPERANDS,
	[TWO_BYTE + 0x51 ... TWO_BYTE + 0x6f] = GROUP, [TWO_BYTE + 0x7e ... TWO_BYTE + 0x7f] = GROUP,
	[TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f] = PLAIN | BRANCHES | 4,
	[TWO_BYTE + 0x90 ... TWO_BYTE + 0x9f] = GROUP, [TWO_BYTE + 0xaf] = OPERANDS,
	[TWO_BYTE + 0xb6 ... TWO_BYTE + 0xb7] = OPERANDS, [TWO_BYTE + 0xbe ... TWO_BYTE + 0xbf] = OPERANDS,
	[TWO_BYTE + 0xd1 ... TWO_BYTE + 0xfe] = GROUP,
};
// clang-format on

// Of a ModRM byte and what it brings with it.
static inline unsigned operand_size(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, has_index = (mode != 3) & (modrm[0] % 8 == 4);
	unsigned base = modrm[has_index] % 8;
	return 1 + has_index + (mode == 1) + 4 * ((mode == 2) | ((mode == 0) & (base == 5)));
}

static inline bool names_stack_pointer(unsigned modrm, unsigned kind, unsigned rex)
{
	return (((modrm & 0xc7) == 0xc4) & !(rex & REX_B)) |
	       (((modrm & 0x38) == 0x20) & !(rex & REX_R) & !!(kind & NAMES_REGISTER));
}

// It is written without branches, since none on an opcode could be predicted.
size_t x86_64_skim(struct bytes code, size_t size, bool *has_branched)
{
	size_t end = code.size >= READ_AHEAD ? MIN(size, code.size - READ_AHEAD) : 0;
	size_t done = 0;
	unsigned seen = 0;
	while (done < end) {
		const uint8_t *at = code.at + done;
		unsigned has_rex = at[0] >> 4 == 4, rex = at[0] & -has_rex;
		unsigned is_long = at[has_rex] == 0x0f;
		at += has_rex + is_long;
		unsigned kind = kinds[is_long * TWO_BYTE + at[0]], has_modrm = !!(kind & MODRM);
		bool has_wide_immediate = !!(rex & REX_W) & (at[0] >> 3 == 0xb8 >> 3) & !is_long;
		if ((kind < IS_KNOWN) | has_wide_immediate |
		    (has_modrm & names_stack_pointer(at[1], kind, rex)))
			break;
		seen |= kind;
		done = at + 1 + (operand_size(at + 1) & -has_modrm) + (kind & IMMEDIATE) - code.at;
	}
	*has_branched = seen & BRANCHES;
	return done;
}
