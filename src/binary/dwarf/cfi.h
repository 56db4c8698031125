// Call frame information, from .eh_frame or .debug_frame: for an address, the rules that recover
// the caller's registers. Any number of threads may look up at once.
#pragma once

#include "base/cursor.h"
#include "base/once.h"
#include "base/vec.h"

// Registers with higher DWARF numbers play no part in finding a caller.
#define CFI_COLUMNS 33

enum cfi_rule_kind {
	CFI_UNSPECIFIED, // the ABI decides
	CFI_UNDEFINED,
	CFI_SAME_VALUE,
	CFI_AT_OFFSET,	   // saved at the CFA plus `value`
	CFI_IS_OFFSET,	   // is the CFA plus `value`
	CFI_IN_REGISTER,   // is register `column` plus `value`
	CFI_AT_EXPRESSION, // `expression` is `value` bytes long
	CFI_IS_EXPRESSION,
	// Saved at register `column` plus `value`. The CFA is that word plus the row's
	// `cfa_offset`. Tables need an expression for this, so only rows that are read from code
	// have it.
	CFI_AT_REGISTER,
};

struct cfi_rule {
	const uint8_t *expression;
	int32_t value;
	uint16_t column;
	uint8_t kind;
};

struct cfi_row {
	struct cfi_rule cfa; // CFI_IN_REGISTER, CFI_IS_EXPRESSION or CFI_AT_REGISTER
	struct cfi_rule registers[CFI_COLUMNS];
	int32_t cfa_offset; // the last one given, which outlasts an expression
	uint8_t return_column;
	bool is_signal_frame;
	bool cfa_adds_sp;    // so its rule gives a size; only in rows that are read from code
	bool rests_on_guess; // only in those too: see unwind/doubts.c
};

struct cfi_index_entry {
	uint64_t start, offset;
};

// Fill in the first group of members and zero the rest.
struct cfi {
	struct bytes section;
	uint64_t address;    // of the section
	struct bytes header; // .eh_frame_hdr, if there is one
	uint64_t header_address;
	uint64_t lowest_code_address; // entries below it are for discarded code
	uint8_t address_size;
	bool is_eh_frame, swap;

	struct once once;
	struct bytes search_table; // in the header, if we can use it as it is
	VEC(struct cfi_index_entry) index;
};

// The description of one function.
struct fde {
	uint64_t start, end;
	struct cursor initial_instructions, instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t pointer_encoding;
	bool is_signal_frame;
};

// The last description that starts at or before `address`. It may well end before it.
bool cfi_find_nearest(struct cfi *cfi, uint64_t address, struct fde *fde);

static inline bool cfi_find(struct cfi *cfi, uint64_t address, struct fde *fde)
{
	return cfi_find_nearest(cfi, address, fde) && address < fde->end;
}

// False if the instructions are damaged.
bool cfi_row_at(const struct cfi *cfi, const struct fde *fde, uint64_t address,
		struct cfi_row *row);
// Where .eh_frame_hdr says that .eh_frame is; 0 if it does not.
uint64_t cfi_section_address_from_header(const struct cfi *cfi);
void cfi_free(struct cfi *cfi);

// An address in the encoding that a CIE chose. `c` is inside the section.
uint64_t cfi_take_pointer(const struct cfi *cfi, struct cursor *c, uint8_t encoding);
