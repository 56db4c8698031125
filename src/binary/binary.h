// One program or library: its ELF file, its debug file, and what the two know about an address.
// Each table is built on first use. Any number of threads may share a binary.
//
// Addresses here are the ELF file's own, before any load bias.
#pragma once

#include "binary/dwarf/cfi.h"
#include "binary/dwarf/dwarf.h"
#include "binary/elf/symbols.h"
#include "binary/go/go.h"

struct finder;
struct binary;

// Takes over `elf`, even on failure. `path` is where the binary was on the recorded machine, which
// is what its debug file is filed under. `finder` has to outlive it. NULL if memory ran out.
struct binary *binary_new(struct elf *elf, const char *path, struct finder *finder);
// Frees the tables, which are built again on their next use. No other thread may use it meanwhile.
void binary_forget_tables(struct binary *binary);
// Frees all but the layout, after which it knows nothing of any address. No other thread may use it
// meanwhile.
void binary_unload(struct binary *binary);
void binary_free(struct binary *binary);

const struct elf *binary_elf(const struct binary *binary);
// The separate debug file; NULL if none is needed or found.
const struct elf *binary_debug_elf(struct binary *binary);

// How much to say about an address.
enum detail {
	DETAIL_INLINES = 1 << 0,
	DETAIL_LINES = 1 << 1,
	DETAIL_DEFINITIONS = 1 << 2,
};

// Does ahead of time the slow work that naming any address would start with. Threads that call it
// at the same time share that work.
void binary_prepare(struct binary *binary, unsigned detail);
// Whether that is worth a second thread, as it is if there are sections to expand.
bool binary_is_slow_to_prepare(struct binary *binary, unsigned detail);

bool binary_symbol_at(struct binary *binary, enum symbol_kind kind, uint64_t address,
		      struct symbol *symbol);
// By the linker's name or a demangled one, with or without parameters. Of several, a global one.
bool binary_find_symbol(struct binary *binary, const char *name, struct symbol *symbol);

// As `struct dwarf_memo`: for one thread that names addresses in order, while no binary is freed.
struct binary_memo {
	uint32_t symbol_hint;
	const char *plain_name; // the last one that needed no decoding
	struct dwarf_memo dwarf;
};

// What is known about an address of code.
struct symbolized {
	struct symbol symbol; // its name is NULL if there is none
	size_t frame_count;   // 0 if there is no debug information, or none was asked for
	// Innermost first, with room for LIMIT_INLINE_DEPTH. Without DETAIL_INLINES there is one:
	// the function, with the innermost line.
	struct source_frame *frames;
	// They are as the programmer wrote them, so Go's "main.cold" is no part of "main".
	bool has_plain_names;
	bool is_symbolic; // It has no address, so only its definition tells it from its namesakes.
	// The symbol's name as the source has it, if only the binary can tell how it is mangled.
	const char *decoded_name;
	struct binary_memo *memo; // The caller may set this too.
};

// Fills in `symbolized`, whose `frames` the caller has set.
void binary_symbolize(struct binary *binary, uint64_t address, unsigned detail,
		      struct symbolized *symbolized);

// Whether the code of a symbol that binary_symbolize() gave is that of other functions too.
bool binary_is_folded(struct binary *binary, const struct symbol *symbol, unsigned detail);
// Names the function that a call to folded code means, as if the code were its alone. The symbol
// gets no name if the code at `target` is not folded, or if debug information does not say.
void binary_symbolize_callee(struct binary *binary, uint64_t return_address, uint64_t target,
			     struct symbolized *symbolized);

// The name to show for one of the frames, still mangled; NULL if it has none.
const char *symbolized_name(const struct symbolized *symbolized, size_t frame);

// The unwind rules for `address`, and the section that they are in; NULL if there are none.
const struct cfi *binary_find_fde(struct binary *binary, uint64_t address, struct fde *fde);
// False if `address` is not in Go code.
bool binary_go_frame_at(struct binary *binary, uint64_t address, struct go_frame *frame);
bool binary_is_in_plt(struct binary *binary, uint64_t address);
