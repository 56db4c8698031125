#include "unwind/cpu/x86.h"

#define LONGEST_INSTRUCTION 15
// What the opcodes after 0x0f are numbered from, and all that are in further tables.
#define TWO_BYTE 0x100
#define OTHER_OPCODE 0x200

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};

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

struct instruction {
	bool is_64_bit, has_size_prefix, has_address_prefix;
	uint8_t rex;
	unsigned opcode;
	// The ModRM operands, as they are encoded. `base` is NO_REGISTER unless the operand is a
	// register, or memory at a register plus `displacement`.
	uint8_t reg, base;
	bool is_memory, is_pc_relative;
	int64_t displacement, immediate;
};

// No eight-byte number matters to us.
static int64_t take_signed(struct cursor *c, unsigned size)
{
	uint64_t value = size ? take_uint(c, size) : 0;
	return size == 1 ? (int8_t)value : size == 2 ? (int16_t)value : (int32_t)value;
}

// Vector instructions name their table in a prefix of their own.
static char take_vector_opcode(struct cursor *c, uint8_t prefix)
{
	unsigned table = prefix == 0xc5 ? 1 : field(c->at[0], 0, 3);
	cursor_skip(c, prefix == 0xc5 ? 1 : prefix == 0xc4 ? 2 : 3);
	uint8_t opcode = take_u8(c);
	if (table == 1 && (opcode == 0x77 || operands[TWO_BYTE + opcode] == 'B'))
		return operands[TWO_BYTE + opcode];
	return table == 3 ? 'B' : 'm';
}

// Gives the opcode's letter in `operands`.
static char take_opcode(struct cursor *c, struct instruction *in)
{
	uint8_t byte = take_u8(c);
	for (; operands[byte] == 'p' || (in->is_64_bit && byte >> 4 == 4); byte = take_u8(c)) {
		in->has_size_prefix |= byte == 0x66;
		in->has_address_prefix |= byte == 0x67;
		in->rex = byte >> 4 == 4 ? byte : 0;
	}
	if ((byte == 0xc4 || byte == 0xc5 || byte == 0x62) && c->left &&
	    (in->is_64_bit || c->at[0] >= 0xc0)) {
		in->opcode = OTHER_OPCODE;
		return take_vector_opcode(c, byte);
	}
	in->opcode = byte == 0x0f ? TWO_BYTE + take_u8(c) : byte;
	if (in->opcode == TWO_BYTE + 0x38 || in->opcode == TWO_BYTE + 0x3a)
		cursor_skip(c, 1);
	return operands[in->opcode];
}

static void take_modrm(struct cursor *c, struct instruction *in)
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

static unsigned immediate_size(const struct instruction *in, char letter)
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

static bool decode(struct cursor *c, struct instruction *in)
{
	char letter = take_opcode(c, in);
	if (strchr("mBZt", letter))
		take_modrm(c, in);
	in->immediate = take_signed(c, immediate_size(in, letter));
	return letter != 'x' && (in->is_64_bit || !in->has_address_prefix);
}

// mov, lea and arithmetic.
static void run_data(struct path *path, const struct instruction *in, const uint8_t *columns)
{
	unsigned reg = columns[in->reg],
		 base = in->base == NO_REGISTER ? in->base : columns[in->base];
	unsigned operation = in->opcode < 0x40 ? in->opcode >> 3 : in->reg % 8;
	enum {
		ADD = 0,
		SUBTRACT = 5,
		COMPARE = 7
	};
	bool is_word = in->is_64_bit ? in->rex & REX_W : !in->has_size_prefix;
	if (!is_word)
		return;
	if (in->opcode == 0x89 && in->is_memory) {
		path_store(path, reg, base, in->displacement);
	} else if (in->opcode == 0x89) {
		path_add(path, base, reg, 0);
	} else if (in->opcode == 0x8b && in->is_memory) {
		path_load(path, reg, base, in->displacement);
	} else if (in->opcode == 0x8b || in->opcode == 0x8d) {
		path_add(path, reg, base, in->displacement);
	} else if ((in->opcode == 0x81 || in->opcode == 0x83) && !in->is_memory) {
		if (operation == ADD || operation == SUBTRACT)
			path_add(path, base, base,
				 operation == ADD ? in->immediate : -in->immediate);
		else if (operation != COMPARE)
			path_forget(path, base);
	} else if ((in->opcode < 0x40 && operation != COMPARE && (in->opcode & 5) == 1) ||
		   in->opcode == 0x87) {
		if (in->opcode & 2)
			path_forget(path, reg);
		if (!in->is_memory && (in->opcode & 7) != 3)
			path_forget(path, base);
	}
}

static struct transfer run_indirect(struct path *path, const struct instruction *in)
{
	switch (in->reg % 8) {
	case 2:
		return flow_of(FLOW_INDIRECT_CALL);
	case 4:
		return flow_of(in->is_pc_relative ? FLOW_TAIL_CALL : FLOW_INDIRECT_JUMP);
	case 6:
		path_push(path, NO_REGISTER);
		return flow_of(FLOW_NEXT);
	default:
		return flow_of(in->reg % 8 < 2 ? FLOW_NEXT : FLOW_NOWHERE);
	}
}

static struct transfer run_decoded(struct path *path, const struct instruction *in,
				   const uint8_t *columns, int64_t size)
{
	const struct cpu *cpu = path->cpu;
	unsigned named = columns[field(in->opcode, 0, 3) | (in->rex & REX_B ? 8 : 0)];
	switch (in->opcode) {
	case 0x50 ... 0x57:
		path_push(path, named);
		break;
	case 0x58 ... 0x5f:
		path_pop(path, named);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		path_push(path, NO_REGISTER);
		break;
	case 0x8f:
	case 0x9d:
		path_pop(path, NO_REGISTER);
		break;
	case 0xc9: // leave
		path_add(path, cpu->sp, cpu->fp, 0);
		path_pop(path, cpu->fp);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
	case TWO_BYTE + 0x80 ... TWO_BYTE + 0x8f:
		return (struct transfer){ FLOW_BRANCH, size + in->immediate };
	case 0xe9:
	case 0xeb:
		return (struct transfer){ FLOW_JUMP, size + in->immediate };
	case 0xe8:
		if (in->immediate)
			return (struct transfer){ FLOW_CALL, size + in->immediate };
		path_push(path, NO_REGISTER); // how i386 code learns its own address
		break;
	case 0xc2:
	case 0xc3:
		path_return(path);
		return flow_of(FLOW_RETURN);
	case 0xff:
		return run_indirect(path, in);
	case 0x90:
		return flow_of(in->has_size_prefix ? FLOW_PADDING : FLOW_NEXT);
	case TWO_BYTE + 0x1e: // endbr
	case TWO_BYTE + 0x1f:
		return flow_of(FLOW_PADDING);
	default:
		run_data(path, in, columns);
	}
	return flow_of(FLOW_NEXT);
}

struct transfer x86_run(struct path *path, struct cursor *code, const uint8_t *columns)
{
	struct instruction in = { .is_64_bit = path->cpu->word_size == 8, .base = NO_REGISTER };
	struct bytes longest = { code->at, MIN(code->left, LONGEST_INSTRUCTION) };
	struct cursor c = code_cursor(longest);
	if (!decode(&c, &in) || c.failed)
		return flow_of(FLOW_NOWHERE);
	size_t size = longest.size - c.left;
	cursor_skip(code, size);
	return run_decoded(path, &in, columns, (int64_t)size);
}
