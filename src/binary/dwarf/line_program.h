// From the program of a line table to its rows.
#pragma once

#include "binary/dwarf/unit.h"

// What a table's header says of its opcodes.
struct line_opcodes {
	uint8_t instruction_size, line_range, opcode_base; // Neither of the last two is 0.
	int8_t line_base;
	struct bytes operand_counts; // of those from 1 to the base
};

struct line_program {
	const struct dwarf *dwarf;
	uint8_t address_size;
	struct line_opcodes opcodes;
};

struct line_row {
	uint64_t address;
	uint32_t file, line, column, discriminator;
};

struct line_sequence {
	size_t first_row, row_count;
};

struct line_rows {
	VEC(struct line_row) all;
	VEC(struct line_sequence) sequences;
	struct ranges ranges; // sequences by address
};

// `rows` starts zeroed, and gets those of the sequences that end before any damage.
void line_program_run(const struct line_program *program, struct cursor code,
		      struct line_rows *rows);
// NULL if there is none. The hint is as for ranges_find_near().
const struct line_row *line_rows_find(const struct line_rows *rows, uint64_t address,
				      uint32_t *hint);
void line_rows_free(struct line_rows *rows);
