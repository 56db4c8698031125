// 32-bit ARM's exception tables: .ARM.exidx, sorted by address, and .ARM.extab for what does not
// fit in it. An entry is a short program that pops a frame, by a virtual stack pointer.
#include "unwind/rows.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define IS_COMPACT (UINT32_C(1) << 31)
// Far more than popping every register takes.
#define LONGEST_PROGRAM 64
#define LARGEST_FRAME (1 << 28)

enum {
	R4 = 4,
	SP = 13,
	LR = 14,
	PC = 15
};

struct program {
	uint8_t code[LONGEST_PROGRAM];
	size_t size;
};

// An address kept in 31 bits, from where the word is.
static uint64_t relative_address(uint64_t here, uint32_t word)
{
	return (uint32_t)(here + signed_field(word, 0, 31));
}

static struct cursor words_at(const struct elf *elf, uint64_t address)
{
	return cursor_over(elf_bytes_at(elf, address), elf->swap);
}

// The address of the entry's second word; 0 if no entry covers `address`.
static uint64_t find_entry(const struct elf *elf, uint64_t address)
{
	const struct elf_segment *index = elf_find_segment(elf, PT_ARM_EXIDX);
	struct bytes entries = index ? bytes_slice(elf->bytes, index->offset, index->file_size)
				     : (struct bytes){ 0 };
	size_t low = 0, high = entries.size / ENTRY_SIZE;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		struct cursor c = cursor_at(entries, middle * ENTRY_SIZE, elf->swap);
		if (relative_address(index->address + middle * ENTRY_SIZE, take_u32(&c)) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? index->address + low * ENTRY_SIZE - 4 : 0;
}

static void add_bytes(struct program *program, uint32_t word, unsigned count)
{
	while (count--)
		program->code[program->size++] = word >> 8 * count;
}

// `c` is at the first word that is not the index's pointer.
static bool take_program(struct cursor *c, struct program *program)
{
	uint32_t word = take_u32(c);
	unsigned more_words = 0, model = field(word, 24, 7);
	if (!(word & IS_COMPACT)) { // a personality routine, whose data GCC and Clang start alike
		word = take_u32(c);
		more_words = word >> 24;
		add_bytes(program, word, 3);
	} else if (model == 0) {
		add_bytes(program, word, 3);
	} else if (model <= 2) {
		more_words = field(word, 16, 8);
		add_bytes(program, word, 2);
	} else {
		return false;
	}
	for (; more_words && program->size + 4 <= LONGEST_PROGRAM; more_words--)
		add_bytes(program, take_u32(c), 4);
	return !c->failed && !more_words;
}

// Until the program ends, `row` has offsets from the register in `cfa`, which is the virtual stack
// pointer.
static void pop_registers(struct cfi_row *row, uint32_t mask)
{
	for (unsigned column = 0; column <= PC; column++) {
		if (mask >> column & 1) {
			row->registers[column] =
				(struct cfi_rule){ .kind = CFI_AT_OFFSET, .value = row->cfa.value };
			row->cfa.value += 4;
		}
	}
}

static bool set_stack_pointer(struct cfi_row *row, unsigned column)
{
	for (unsigned i = 0; i <= PC; i++)
		if (row->registers[i].kind != CFI_UNSPECIFIED)
			return false; // one row cannot count from two registers
	row->cfa.column = column;
	row->cfa.value = 0;
	return column != SP && column != PC;
}

// How many bytes an instruction skips that pops only floating-point registers; -1 if it is none.
static int64_t skipped_by(uint8_t opcode, struct cursor *c)
{
	uint64_t words;
	switch (opcode) {
	case 0xb2:
		words = take_uleb(c);
		return words < LARGEST_FRAME / 4 ? 0x204 + 4 * (int64_t)words : -1;
	case 0xb3:
		return 8 * (field(take_u8(c), 0, 4) + 1) + 4;
	case 0xb8 ... 0xbf:
		return 8 * (field(opcode, 0, 3) + 1) + 4;
	case 0xc0 ... 0xc5:
	case 0xd0 ... 0xd7:
		return 8 * (int64_t)(field(opcode, 0, 3) + 1);
	case 0xc6:
	case 0xc8:
	case 0xc9:
		return 8 * (int64_t)(field(take_u8(c), 0, 4) + 1);
	case 0xc7:
		return 4 * (int64_t)__builtin_popcount(take_u8(c));
	default:
		return -1;
	}
}

static bool run_instruction(uint8_t opcode, struct cursor *c, struct cfi_row *row)
{
	int64_t skipped = 0;
	uint32_t mask;
	switch (opcode) {
	case 0x00 ... 0x7f:
		row->cfa.value += (opcode & 0x40 ? -4 : 4) * (int32_t)(field(opcode, 0, 6) + 1);
		return true;
	case 0x80 ... 0x8f:
		mask = (field(opcode, 0, 4) << 8 | take_u8(c)) << R4;
		pop_registers(row, mask);
		return mask; // none means that it refuses
	case 0x90 ... 0x9f:
		return set_stack_pointer(row, field(opcode, 0, 4));
	case 0xa0 ... 0xaf:
		pop_registers(row, REGISTER_BITS(R4, R4 + field(opcode, 0, 3)) | field(opcode, 3, 1)
											 << LR);
		return true;
	case 0xb0:
		cursor_skip(c, c->left);
		return true;
	case 0xb1:
		pop_registers(row, field(take_u8(c), 0, 4));
		return true;
	default:
		skipped = skipped_by(opcode, c);
		row->cfa.value += (int32_t)skipped;
		return skipped >= 0 && row->cfa.value < LARGEST_FRAME;
	}
}

static bool run_program(const struct program *program, struct cfi_row *row)
{
	struct cursor c = cursor_over((struct bytes){ program->code, program->size }, false);
	*row = (struct cfi_row){ .cfa = { .kind = CFI_IN_REGISTER, .column = SP } };
	while (c.left)
		if (!run_instruction(take_u8(&c), &c, row))
			return false;
	for (unsigned column = 0; column <= PC; column++)
		if (row->registers[column].kind == CFI_AT_OFFSET)
			row->registers[column].value -= row->cfa.value;
	row->is_signal_frame = row->registers[PC].kind && row->registers[SP].kind;
	row->return_column = row->registers[PC].kind ? PC : LR;
	return !c.failed;
}

// The linker says "cannot unwind" of all code that came without tables, so that is no entry point.
enum row_kind exidx_row_at(const struct elf *elf, uint64_t address, struct cfi_row *row)
{
	uint64_t entry = find_entry(elf, address);
	struct cursor c = words_at(elf, entry), peek = c;
	uint32_t word = take_u32(&peek);
	if (!entry || peek.failed || word == CANNOT_UNWIND)
		return ROW_NONE;
	if (!(word & IS_COMPACT))
		c = words_at(elf, relative_address(entry, word));
	struct program program = { .size = 0 };
	return take_program(&c, &program) && run_program(&program, row) ? ROW_SURE : ROW_NONE;
}
