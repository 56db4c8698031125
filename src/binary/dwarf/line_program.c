#include "binary/dwarf/line_program.h"

#include "base/sorted.h"
#include "binary/dwarf/trim.h"

// Few programs have more rows than this allows for, and growing would copy them all.
#define BYTES_PER_ROW 6
// As a rule, the next address is within so many rows of the last.
#define NEAR_ROWS 16

struct advance {
	uint16_t address;
	int16_t line;
	bool makes_row;
};

static struct advance special_advance(const struct line_opcodes *opcodes, uint8_t opcode)
{
	uint8_t special = opcode - opcodes->opcode_base;
	return (struct advance){ special / opcodes->line_range * opcodes->instruction_size,
				 (int16_t)(opcodes->line_base + special % opcodes->line_range),
				 true };
}

// Returns where the rows of the next sequence start.
static size_t end_sequence(const struct line_program *program, struct line_rows *rows,
			   size_t first_row, uint64_t end)
{
	struct line_sequence sequence = { first_row, rows->all.count - first_row };
	if (!sequence.row_count)
		return first_row;
	struct line_row *first = &rows->all.at[first_row];
	uint64_t start = first->address;
	// Only damage puts rows out of order, but then a look-up would depend on its hint.
	if (dwarf_is_kept(program->dwarf, start, program->address_size) &&
	    sort_by_key(first, sequence.row_count, sizeof *first) &&
	    vec_push(&rows->sequences, sequence))
		ranges_add(&rows->ranges, start, end, rows->sequences.count - 1);
	else
		rows->all.count = first_row;
	return rows->all.count;
}

// True if it ends the sequence.
static inline bool run_extended(struct cursor operation, struct line_row *row)
{
	uint8_t opcode = take_u8(&operation);
	if (opcode == DW_LNE_set_discriminator)
		row->discriminator = take_uleb(&operation);
	else if (opcode == DW_LNE_set_address)
		row->address = take_uint(&operation, operation.left);
	return opcode == DW_LNE_end_sequence;
}

// Runs an opcode that makes no row. True if it ends the sequence.
static inline bool run_standard(const struct line_opcodes *opcodes, uint8_t opcode,
				struct cursor *c, struct line_row *row)
{
	// The tests are in the order of how often they are true.
	if (likely(opcode == DW_LNS_set_column))
		row->column = take_uleb(c);
	else if (likely(opcode == DW_LNS_negate_stmt && !opcodes->operand_counts.at[opcode - 1]))
		return false;
	else if (opcode == DW_LNS_advance_line)
		row->line += (uint32_t)take_sleb(c);
	else if (opcode == DW_LNS_set_file)
		row->file = take_uleb(c);
	else if (opcode == DW_LNS_extended)
		return run_extended(take_cursor(c, take_uleb(c)), row);
	else if (opcode == DW_LNS_const_add_pc)
		row->address += special_advance(opcodes, 255).address;
	else if (opcode == DW_LNS_advance_pc)
		row->address += take_uleb(c) * opcodes->instruction_size;
	else if (opcode == DW_LNS_fixed_advance_pc)
		row->address += take_u16(c);
	else
		for (uint8_t left = opcodes->operand_counts.at[opcode - 1]; left; left--)
			take_uleb(c);
	return false;
}

void line_program_run(const struct line_program *program, struct cursor c, struct line_rows *rows)
{
	const struct line_opcodes *opcodes = &program->opcodes;
	struct advance advances[256] = { [DW_LNS_copy].makes_row = true };
	for (unsigned opcode = opcodes->opcode_base; opcode < ARRAY_SIZE(advances); opcode++)
		advances[opcode] = special_advance(opcodes, opcode);
	const struct line_row first_row = { .file = 1, .line = 1 };
	struct line_row row = first_row;
	size_t sequence_start = 0;
	uint64_t last_address = 0;
	(void)vec_reserve(&rows->all, c.left / BYTES_PER_ROW);
	while (c.left) {
		uint8_t opcode = take_u8(&c);
		if (!advances[opcode].makes_row) {
			if (likely(!run_standard(opcodes, opcode, &c, &row)))
				continue;
			sequence_start = end_sequence(program, rows, sequence_start, row.address);
			row = first_row;
			continue;
		}
		row.address += advances[opcode].address;
		row.line += advances[opcode].line;
		// Of several rows for one address, the last describes the instruction there.
		rows->all.count -=
			(rows->all.count > sequence_start) & (row.address == last_address);
		if (!vec_push(&rows->all, row))
			break;
		last_address = row.address;
		row.discriminator = 0;
	}
	ranges_finish(&rows->ranges);
	vec_trim(&rows->all);
}

const struct line_row *line_rows_find(const struct line_rows *rows, uint64_t address,
				      uint32_t *hint)
{
	const struct range *range = ranges_find(&rows->ranges, address);
	if (!range)
		return NULL;
	struct line_sequence sequence = rows->sequences.at[range->value];
	const struct line_row *all = &rows->all.at[sequence.first_row];
	uint64_t near = *hint, count;
	if (near + NEAR_ROWS < sequence.row_count && all[near].address <= address &&
	    address < all[near + NEAR_ROWS].address)
		count = near + count_up_to(&all[near], NEAR_ROWS, sizeof *all, address);
	else
		count = count_up_to(all, sequence.row_count, sizeof *all, address);
	*hint = count - 1;
	return count ? &all[count - 1] : NULL;
}

void line_rows_free(struct line_rows *rows)
{
	vec_free(&rows->all);
	vec_free(&rows->sequences);
	vec_free(&rows->ranges);
}
