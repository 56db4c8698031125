// Which general registers an instruction writes. Where that is in doubt, it names too many.
#include "unwind/cpu/x86/operation.h"

// The general registers that each opcode writes. A capital is the same for one byte of them.
//	.  none			r  ModRM's register		m  its other operand
//	x  both of those	o  the one in the opcode	g  ModRM's register field decides
//	a  the accumulator	*  any that an instruction can name by implication
// clang-format off
static const char writes[] =
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.aMmRraa.a" "MmRraa.a.......a"
	"oooooooooooooooo" "................" "...r.....r.r****" "................"
	"GgGg..XxMmRrmr.." "********a*.....a" "aa..****..******" "OOOOOOOOoooooooo"
	"Mm..rrMm.....*.." "MmMmaaaa.......a" "***.aa......aa.." "......Gg......Gg"
	// After 0x0f
	"m*rr.*.........." "................" "............rr.." ".***............"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "..............m."
	"................" "MMMMMMMMMMMMMMMM" "..*.mm.....mmm.r" "**rmrrrrr.gmrrrr"
	"Xx...r.*oooooooo" ".......r........" "................" "................";
// clang-format on

// The registers as instructions encode them.
enum {
	AX,
	CX,
	DX,
	BX,
	SP,
	BP,
	SI,
	DI,
	R11 = 11
};

// As a letter of `writes`, or `v` for ModRM's register and the third, or `3` for the third alone.
static char vector_writes(const struct x86_operation *in)
{
	switch (in->opcode) {
	case TWO_BYTE + 0x2c ... TWO_BYTE + 0x2d: // cvtsd2si
	case TWO_BYTE + 0x78 ... TWO_BYTE + 0x79: // vcvtsd2usi
		return in->last_prefix ? 'r' : '.';
	case TWO_BYTE + 0x7e: // movd
		return in->last_prefix ? '.' : 'm';
	case TWO_BYTE + 0x50:			  // movmskps
	case TWO_BYTE + 0x93:			  // kmov
	case TWO_BYTE + 0xc5:			  // pextrw
	case TWO_BYTE + 0xd7:			  // pmovmskb
	case AFTER_38 + 0xf0 ... AFTER_38 + 0xf2: // movbe, crc32, andn
	case AFTER_38 + 0xf5:			  // bzhi, pdep
	case AFTER_38 + 0xf7:			  // shlx
	case AFTER_3A + 0xf0:			  // rorx
		return 'r';
	case AFTER_38 + 0xf3: // blsr
		return '3';
	case AFTER_38 + 0xf6: // mulx, adcx
		return in->is_vector ? 'v' : 'r';
	case AFTER_3A + 0x14 ... AFTER_3A + 0x17: // pextrb
		return 'm';
	case AFTER_3A + 0x61: // pcmpestri
	case AFTER_3A + 0x63:
		return '*';
	default:
		return '.';
	}
}

// For an opcode that ModRM's register field completes.
static char group_writes(const struct x86_operation *in)
{
	unsigned operation = in->reg % 8;
	char operand = writes[in->opcode] == 'G' ? 'M' : 'm';
	if (in->opcode == 0xf6 || in->opcode == 0xf7) // test, not and neg, mul and div
		return (char)(operation < 2 ? '.' : operation < 4 ? operand : '*');
	bool only_compares = operation == (in->opcode == TWO_BYTE + 0xba ? 4 : 7);
	return (char)(only_compares ? '.' : operand);
}

static char writes_of(const struct x86_operation *in)
{
	bool is_conversion = (in->opcode | 1) == TWO_BYTE + 0x2d || in->opcode == TWO_BYTE + 0x7e;
	if (in->is_vector || in->opcode >= AFTER_38 || is_conversion)
		return vector_writes(in);
	char letter = writes[in->opcode];
	return (char)(letter == 'g' || letter == 'G' ? group_writes(in) : letter);
}

static unsigned implied_writes(const struct x86_operation *in)
{
	unsigned both = 1 << AX | 1 << DX;
	switch (in->opcode) {
	case 0x90 ... 0x97: // xchg
		return 1 << AX | 1 << register_in_opcode(in);
	case 0x99: // cqo
		return 1 << DX;
	case 0x6c ... 0x6f:
	case 0xa4 ... 0xa7: // movs, cmps
		return 1 << CX | 1 << SI | 1 << DI;
	case 0xaa ... 0xab: // stos
	case 0xae ... 0xaf: // scas
		return 1 << CX | 1 << DI;
	case 0xac ... 0xad: // lods
		return 1 << AX | 1 << CX | 1 << SI;
	case 0xf6 ... 0xf7: // mul, div
		return both;
	case TWO_BYTE + 0x05: // syscall
		return 1 << AX | 1 << CX | (unsigned)in->is_64_bit << R11;
	case TWO_BYTE + 0xa2: // cpuid
		return both | 1 << CX | 1 << BX;
	case TWO_BYTE + 0xb0 ... TWO_BYTE + 0xb1: // cmpxchg
	case TWO_BYTE + 0xc7:			  // cmpxchg16b, rdrand
		return both | (in->is_memory ? 0 : 1 << in->base);
	default:
		return both | 1 << CX;
	}
}

unsigned x86_written_registers(const struct x86_operation *in)
{
	char letter = writes_of(in);
	// With no REX prefix, the bytes numbered 4 to 7 are in the first four registers.
	unsigned mask = letter >= 'A' && letter <= 'Z' && !in->rex ? 3 : 15;
	unsigned reg = 1 << (in->reg & mask), operand = in->is_memory ? 0 : 1 << (in->base & mask);
	switch (letter) {
	case 'r':
	case 'R':
		return reg;
	case 'm':
	case 'M':
		return operand;
	case 'x':
	case 'X':
		return reg | operand;
	case 'o':
	case 'O':
		return 1 << (register_in_opcode(in) & mask);
	case 'v':
		return reg | 1 << in->third;
	case '3':
		return 1 << in->third;
	case 'a':
		return 1 << AX;
	case '*':
		return implied_writes(in);
	default:
		return 0;
	}
}
