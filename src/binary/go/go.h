// The table that Go's runtime walks its own stacks by (.gopclntab). Stripping leaves it in, so
// every Go program has names, lines, inlined calls and frame sizes. Any number of threads may look
// up.
#pragma once

#include "binary/dwarf/dwarf.h"
#include "binary/elf/elf.h"
#include "binary/symbols.h"
#include "model/frame.h"

struct go_table;

// NULL if `elf`, which has to outlive the table, holds no Go code. Release it with free().
struct go_table *go_table_open(const struct elf *elf);

bool go_symbol_at(const struct go_table *table, uint64_t address, struct symbol *symbol);
// The functions in order of address; false past the last. The name is NULL if it is damaged.
bool go_symbol_by_index(const struct go_table *table, size_t index, struct symbol *symbol);
// As dwarf_frames_at(). Inlined calls are known from Go 1.16 on.
size_t go_frames_at(struct go_table *table, uint64_t address, bool with_lines,
		    struct source_frame *frames);

enum go_frame_flags {
	GO_TOP_FRAME = 1 << 0, // a stack ends here, as at runtime.goexit
	GO_WRITES_SP = 1 << 1, // it may have switched stacks, so `size` need not lead to its caller
};

struct go_frame {
	const char *function;
	uint64_t start; // of the function
	// How far the stack pointer is below where it was at the function's first instruction. On
	// x86 the return address is at sp + size. With a link register it is still in that register
	// if size is 0, and else at sp.
	uint32_t size;
	unsigned flags;
};

// False if `address` is not in Go code.
bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame);
