// The layout of Go's table: what finding it (table.c) and looking up in it (go.c) share.
#pragma once

#include "binary/go/go.h"

// The releases that changed the layout.
enum go_version {
	GO_1_2,
	GO_1_16,
	GO_1_18,
	GO_1_20,
};

struct go_table {
	const struct elf *elf;
	uint64_t address;
	enum go_version version;
	uint8_t instruction_size;
	uint8_t field_size; // in `index`, and of a function's start
	size_t function_count;
	uint64_t text; // what the starts of functions count from
	// Pairs of a function's start and its offset in `functions`, then the end of the last.
	struct bytes index;
	struct bytes functions, names, unit_files, file_names, programs;

	struct once data_once;
	uint64_t data; // what the offsets of inline trees count from; 0 if unknown
};

// The word of the runtime's `moduledata` in which releases since 1.18 may have `data`.
#define GO_FIRST_DATA_WORD 38
#define GO_LAST_DATA_WORD 46

// The address of `moduledata`, the runtime's description of the program; 0 if it is not found.
uint64_t go_find_module(const struct go_table *table);
uint64_t go_module_word(const struct go_table *table, uint64_t module, unsigned word);
