#include "pt/decode/x86.h"

// What follows each opcode, in rows of 16 as in the manuals' opcode maps:
//
//	.  nothing           m  ModRM                   p  it is a prefix
//	b  a byte            B  ModRM and a byte        a  an address
//	w  two bytes         Z  ModRM, 2 or 4 bytes     f  a far pointer
//	e  three bytes       t  ModRM; TEST adds a byte j  a near displacement
//	z  2 or 4 bytes      T  ModRM; TEST adds 2 or 4 r  ModRM that always names a register
//	v  2, 4 or 8 bytes   x  no such instruction     q  ModRM; two bytes more after 66 or F2
static const char one_byte_map[] = "mmmmbz..mmmmbz.x"
				   "mmmmbz..mmmmbz.."
				   "mmmmbzp.mmmmbzp."
				   "mmmmbzp.mmmmbzp."
				   "................"
				   "................"
				   "..mmppppzZbB...."
				   "bbbbbbbbbbbbbbbb"
				   "BZBBmmmmmmmmmmmm"
				   "..........f....."
				   "aaaa....bz......"
				   "bbbbbbbbvvvvvvvv"
				   "BBw.mmBZe.w..b.."
				   "mmmmbb..mmmmmmmm"
				   "bbbbbbbbjjfb...."
				   "p.pp..tT......mm";

static const char two_byte_map[] = "mmmmx.....x.xm.B"
				   "mmmmmmmmmmmmmmmm"
				   "rrrrxxxxmmmmmmmm"
				   "......x.xxxxxxxx"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "BBBBmmm.qmxxmmmm"
				   "jjjjjjjjjjjjjjjj"
				   "mmmmmmmmmmmmmmmm"
				   "...mBmmm...mBmmm"
				   "mmmmmmmmmmBmmmmm"
				   "mmBmBBBm........"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm"
				   "mmmmmmmmmmmmmmmm";

enum opcode_map {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_PROMOTED, // the older integer instructions in EVEX form
	MAP_USER_MSR = 7,
};

struct decoding {
	struct cursor c;
	enum x86_mode mode;
	bool has_66, has_67, has_f2, is_wide, is_vector, has_rex2;
	uint8_t map, opcode, modrm;
};

// Leaves the first byte after them in `opcode`.
static void take_prefixes(struct decoding *d)
{
	for (;;) {
		uint8_t byte = d->opcode = take_u8(&d->c);
		bool is_rex = d->mode == X86_64_BIT && (byte & 0xf0) == 0x40;
		if (!is_rex && one_byte_map[byte] != 'p')
			return;
		d->is_wide = is_rex && byte & 8; // REX counts only as the last prefix
		d->has_66 |= byte == 0x66;
		d->has_67 |= byte == 0x67;
		d->has_f2 |= byte == 0xf2;
	}
}

// Outside 64-bit mode, these bytes are older instructions unless their ModRM would be invalid.
static bool starts_vector_prefix(const struct decoding *d)
{
	return (d->opcode == 0xc4 || d->opcode == 0xc5 || d->opcode == 0x62) &&
	       (d->mode == X86_64_BIT || (d->c.left && *d->c.at >= 0xc0));
}

static void take_vector_prefix(struct decoding *d)
{
	uint8_t first = take_u8(&d->c);
	d->is_vector = true;
	d->map = d->opcode == 0xc5 ? MAP_0F : first & (d->opcode == 0x62 ? 7 : 0x1f);
	if (d->opcode != 0xc5)
		d->has_66 = (take_u8(&d->c) & 3) == 1;
	cursor_skip(&d->c, d->opcode == 0x62);
}

static void take_opcode(struct decoding *d)
{
	if (starts_vector_prefix(d)) {
		take_vector_prefix(d);
	} else if (d->opcode == 0xd5 && d->mode == X86_64_BIT) { // REX2
		uint8_t bits = take_u8(&d->c);
		d->map = bits & 0x80 ? MAP_0F : MAP_ONE_BYTE;
		d->is_wide = bits & 8;
		d->has_rex2 = true;
	} else if (d->opcode == 0x0f) {
		uint8_t next = d->c.left ? *d->c.at : 0;
		d->map = next == 0x38 ? MAP_0F38 : next == 0x3a ? MAP_0F3A : MAP_0F;
		cursor_skip(&d->c, d->map != MAP_0F);
	} else {
		return;
	}
	d->opcode = take_u8(&d->c);
}

static char operand_form(const struct decoding *d)
{
	char form = d->map == MAP_0F ? two_byte_map[d->opcode] : one_byte_map[d->opcode];
	switch (d->map) {
	case MAP_ONE_BYTE:
		return d->is_vector ? 'x' : form;
	case MAP_0F:
		return !d->is_vector || form == 'B' || d->opcode == 0x77 ? form : 'm';
	case MAP_0F3A:
		return 'B';
	case MAP_PROMOTED:
		if (d->opcode == 0x24 || d->opcode == 0x2c) // the double shifts
			return 'B';
		return strchr("BZtT", form) ? form : 'm';
	case MAP_USER_MSR:
		return 'Z';
	default:
		return d->map < MAP_USER_MSR ? 'm' : 'x';
	}
}

static unsigned address_size(const struct decoding *d)
{
	if (d->mode == X86_64_BIT)
		return d->has_67 ? 4 : 8;
	return (d->mode == X86_16_BIT) != d->has_67 ? 2 : 4;
}

static void take_modrm(struct decoding *d)
{
	d->modrm = take_u8(&d->c);
	unsigned mod = d->modrm >> 6, base = d->modrm & 7;
	if (mod == 3)
		return;
	bool is_16_bit = address_size(d) == 2;
	if (!is_16_bit && base == 4)
		base = take_u8(&d->c) & 7;
	if (mod == 1)
		cursor_skip(&d->c, 1);
	else if (mod == 2 || base == (is_16_bit ? 6 : 5))
		cursor_skip(&d->c, is_16_bit ? 2 : 4);
}

static unsigned immediate_size(const struct decoding *d, char form)
{
	unsigned word = !d->is_wide && (d->mode == X86_16_BIT) != d->has_66 ? 2 : 4;
	bool is_test = (d->modrm >> 3 & 7) < 2;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return word;
	case 'v':
		return d->is_wide ? 8 : word;
	case 'j':
		return d->mode == X86_64_BIT ? 4 : word;
	case 'f':
		return word + 2;
	case 'a':
		return address_size(d);
	case 't':
		return is_test;
	case 'T':
		return is_test ? word : 0;
	case 'q':
		return d->has_66 || d->has_f2 ? 2 : 0;
	default:
		return 0;
	}
}

static enum branch_kind one_byte_branch(const struct decoding *d)
{
	static const uint8_t group_5[8] = {
		[2] = BRANCH_INDIRECT_CALL, BRANCH_FAR_CALL, BRANCH_INDIRECT_JUMP, BRANCH_FAR_JUMP
	};
	switch (d->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return BRANCH_CONDITIONAL;
	case 0xe9:
	case 0xeb:
		return BRANCH_JUMP;
	case 0xe8:
		return BRANCH_CALL;
	case 0xc2:
	case 0xc3:
		return BRANCH_RETURN;
	case 0x9a:
	case 0xcc ... 0xce:
	case 0xf1:
		return BRANCH_FAR_CALL;
	case 0xca:
	case 0xcb:
	case 0xcf:
		return BRANCH_FAR_RETURN;
	case 0xa1: // JMPABS, which a trace treats as indirect
		return d->has_rex2 ? BRANCH_INDIRECT_JUMP : BRANCH_NONE;
	case 0xea:
		return BRANCH_FAR_JUMP;
	case 0xff:
		return group_5[d->modrm >> 3 & 7];
	default:
		return BRANCH_NONE;
	}
}

static bool enters_guest(const struct decoding *d)
{
	return d->map == MAP_0F && d->opcode == 0x01 && (d->modrm == 0xc2 || d->modrm == 0xc3);
}

static enum branch_kind two_byte_branch(const struct decoding *d, bool has_repeat_prefix)
{
	switch (d->opcode) {
	case 0x80 ... 0x8f:
		return BRANCH_CONDITIONAL;
	case 0x05:
	case 0x34:
		return BRANCH_FAR_CALL;
	case 0x07:
	case 0x35:
		return BRANCH_FAR_RETURN;
	case 0x22:
		return (d->modrm >> 3 & 7) == 3 ? BRANCH_PAGING : BRANCH_NONE;
	case 0x01: // VMCALL; then VMLAUNCH, VMRESUME, ERETS, ERETU and UIRET
		if (d->modrm == 0xc1)
			return BRANCH_FAR_CALL;
		return enters_guest(d) ||
				       (has_repeat_prefix && (d->modrm == 0xca || d->modrm == 0xec))
			       ? BRANCH_FAR_RETURN
			       : BRANCH_NONE;
	default:
		return BRANCH_NONE;
	}
}

static int32_t signed_value(struct bytes bytes)
{
	struct cursor c = cursor_over(bytes, HOST_IS_BIG_ENDIAN);
	if (bytes.size == 1)
		return (int8_t)take_u8(&c);
	return bytes.size == 2 ? (int16_t)take_u16(&c) : (int32_t)take_u32(&c);
}

struct x86_instruction x86_decode(struct bytes code, enum x86_mode mode)
{
	code.size = MIN(code.size, X86_LONGEST);
	struct decoding d = { cursor_over(code, false), mode };
	take_prefixes(&d);
	bool has_repeat_prefix = d.has_f2 || (code.size && code.at[0] == 0xf3);
	take_opcode(&d);
	char form = operand_form(&d);
	if (form == 'r')
		d.modrm = take_u8(&d.c);
	else if (strchr("mBZtTq", form))
		take_modrm(&d);
	struct bytes immediate = take_bytes(&d.c, immediate_size(&d, form));
	if (d.c.failed || form == 'x' || form == 'p')
		return (struct x86_instruction){ 0 };
	struct x86_instruction instruction = { .length = code.size - d.c.left };
	if (d.is_vector || d.map > MAP_0F)
		return instruction;
	instruction.branch =
		d.map == MAP_0F ? two_byte_branch(&d, has_repeat_prefix) : one_byte_branch(&d);
	instruction.enters_guest = enters_guest(&d);
	instruction.displacement = signed_value(immediate);
	return instruction;
}
