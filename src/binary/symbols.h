// A table of named address ranges, from any source. Add them all, finish, then look up from any
// thread. A zeroed one is empty.
#pragma once

#include "base/arena.h"
#include "base/ranges.h"

enum symbol_flags {
	SYMBOL_LOCAL = 1 << 0,
	SYMBOL_WEAK = 1 << 1,
	SYMBOL_OLD_VERSION = 1 << 2, // kept for old programs; new ones cannot link to it
	SYMBOL_UNSIZED = 1 << 3,     // its end is only where the next one starts
	SYMBOL_THUMB = 1 << 4,	     // 32-bit ARM's shorter instructions
	SYMBOL_INDIRECT = 1 << 5,    // its code only picks the function that does the work
	SYMBOL_FOLDED = 1 << 6,	     // other functions were folded into its code
	SYMBOL_NAMELESS = 1 << 7,    // it has bounds, from unwind rules, though no name
	SYMBOL_SHARED = 1 << 8,	     // symbols_find() met others that start where it does
};

struct symbol {
	const char *name; // may end in "@VERSION"
	uint64_t start, end;
	unsigned flags;
	const char *file; // the source file of a local one, if the table says
};

struct symbol_name {
	const char *name;
	unsigned flags;
	uint32_t file_plus_one;
};

struct symbols {
	struct ranges ranges;
	VEC(struct symbol_name) names;
	VEC(const char *) files;
	struct arena arena; // for names that live nowhere else
};

// The name is not copied. The end of an unsized symbol is the furthest that it may reach.
bool symbols_add(struct symbols *symbols, struct symbol symbol);
void symbols_finish(struct symbols *symbols);
// The innermost symbol at `address`; of aliases, the one that a programmer would write.
bool symbols_find(const struct symbols *symbols, uint64_t address, struct symbol *found);
// The same, with a hint as ranges_find_near() takes it.
bool symbols_find_near(const struct symbols *symbols, uint64_t address, uint32_t *hint,
		       struct symbol *found);
// The symbol of one of its ranges.
struct symbol symbols_at(const struct symbols *symbols, const struct range *range);
void symbols_free(struct symbols *symbols);

// Negative if `a` is the better name for the same thing.
int symbol_compare_aliases(const struct symbol *a, const struct symbol *b);
