#include "unwind/cpu/x86/operation.h"

// What follows each opcode:
//	.  nothing		m  a ModRM operand		p  it is a prefix
//	b  a byte		B  ModRM and a byte		w  two bytes
//	z  two or four bytes	Z  ModRM and those		v  two, four or eight
//	a  an address		t  ModRM, and more for `test`	x  we go no further
// clang-format off
static const char operands[] =
	"mmmmbz..mmmmbz.." "mmmmbz..mmmmbz.." "mmmmbzp.mmmmbzp." "mmmmbzp.mmmmbzp."
	"................" "................" "xxmmppppzZbB...." "bbbbbbbbbbbbbbbb"
	"BZBBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.mmBZx.xxxb.x" "mmmmbb..mmmmmmmm" "bbbbbbbbzzxb...." "pxppx.tt......mm"
	// After 0x0f
	"mmmmx..x..xxxm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.mxBxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
	"zzzzzzzzzzzzzzzz" "mmmmmmmmmmmmmmmm" "xx.mBmxxxx.mBmmm" "mmmmmmmmmxBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmx";
// clang-format on

// No eight-byte number matters to us.
static int64_t take_signed(struct cursor *c, unsigned size)
{
	uint64_t value = size ? take_uint(c, size) : 0;
	return size == 1 ? (int8_t)value : size == 2 ? (int16_t)value : (int32_t)value;
}

// Vector instructions name their table in a prefix of their own.
static char take_vector_opcode(struct cursor *c, struct x86_operation *in, uint8_t prefix)
{
	uint8_t first = take_u8(c), second = prefix == 0xc5 ? first : take_u8(c);
	unsigned table = prefix == 0xc5 ? 1 : field(first, 0, 3);
	cursor_skip(c, prefix == 0x62);
	uint8_t opcode = take_u8(c);
	in->is_vector = true;
	in->opcode = table << 8 | opcode;
	in->last_prefix = (uint8_t[]){ 0, 0, 0xf3, 0xf2 }[field(second, 0, 2)];
	in->third = field(~second, 3, in->is_64_bit ? 4 : 3);
	if (in->is_64_bit)
		in->rex = field(~first, 5, 3) & (prefix == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	if (table == 1 && (opcode == 0x77 || operands[TWO_BYTE + opcode] == 'B'))
		return operands[TWO_BYTE + opcode];
	return table == 3 ? 'B' : 'm';
}

// Gives the opcode's letter in `operands`.
static char take_opcode(struct cursor *c, struct x86_operation *in)
{
	uint8_t byte = take_u8(c);
	for (; operands[byte] == 'p' || (in->is_64_bit && byte >> 4 == 4); byte = take_u8(c)) {
		in->has_size_prefix |= byte == 0x66;
		in->has_address_prefix |= byte == 0x67;
		in->last_prefix = byte >= 0xf2 ? byte : in->last_prefix;
		in->rex = byte >> 4 == 4 ? byte : 0;
	}
	if ((byte == 0xc4 || byte == 0xc5 || byte == 0x62) && c->left &&
	    (in->is_64_bit || c->at[0] >= 0xc0))
		return take_vector_opcode(c, in, byte);
	in->opcode = byte == 0x0f ? TWO_BYTE + take_u8(c) : byte;
	char letter = operands[in->opcode];
	if (in->opcode == TWO_BYTE + 0x38 || in->opcode == TWO_BYTE + 0x3a)
		in->opcode = (in->opcode == TWO_BYTE + 0x38 ? AFTER_38 : AFTER_3A) + take_u8(c);
	return letter;
}

static void take_modrm(struct cursor *c, struct x86_operation *in)
{
	uint8_t modrm = take_u8(c);
	unsigned mode = modrm >> 6, base = field(modrm, 0, 3);
	bool has_index = false;
	in->reg = field(modrm, 3, 3) | (in->rex & REX_R ? 8 : 0);
	in->is_memory = mode != 3;
	in->is_pc_relative = mode == 0 && base == 5;
	if (in->is_memory && base == 4) {
		uint8_t scaled = take_u8(c);
		has_index = field(scaled, 3, 3) != 4 || in->rex & REX_X;
		base = field(scaled, 0, 3);
	}
	bool has_no_base = mode == 0 && base == 5;
	in->displacement = take_signed(c, mode == 1 ? 1 : mode == 2 || has_no_base ? 4 : 0);
	in->base = has_no_base || has_index ? NO_REGISTER : base | (in->rex & REX_B ? 8 : 0);
}

static unsigned immediate_size(const struct x86_operation *in, char letter)
{
	unsigned usual = in->has_size_prefix && !(in->rex & REX_W) ? 2 : 4;
	switch (letter) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'z':
	case 'Z':
		return usual;
	case 'v':
		return in->rex & REX_W ? 8 : usual;
	case 'a':
		return in->is_64_bit && !in->has_address_prefix ? 8 : 4;
	case 't':
		return in->reg % 8 > 1 ? 0 : in->opcode == 0xf6 ? 1 : usual;
	default:
		return 0;
	}
}

bool x86_take_operation(struct cursor *c, struct x86_operation *in)
{
	char letter = take_opcode(c, in);
	if (letter == 'm' || letter == 'B' || letter == 'Z' || letter == 't')
		take_modrm(c, in);
	in->immediate = take_signed(c, immediate_size(in, letter));
	return letter != 'x' && (in->is_64_bit || !in->has_address_prefix);
}
