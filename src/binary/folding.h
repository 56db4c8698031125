// Linkers and compilers fold functions that have the same code into one, which keeps all their
// symbols. Those have to be told from aliases, which are several names for one function.
#pragma once

#include "binary/dwarf/dwarf.h"
#include "binary/elf/elf.h"
#include "binary/symbols.h"

enum folding {
	FOLDING_NONE,
	FOLDING_UNLIKELY, // The names are like those of aliases.
	FOLDING_LIKELY,
	FOLDING_SURE,
};

enum linker {
	LINKER_THAT_KEEPS_APART,
	LINKER_THAT_FOLDS,
	LINKER_GOLD, // It drops the symbols of the local functions that it folds, but keeps their
		     // DWARF.
};

enum linker linker_of(const struct elf *elf);
// What the symbols say of whether another function has the code of one that symbols_find() gave.
enum folding symbol_folding(const struct symbols *symbols, const struct symbol *symbol,
			    bool by_linker_that_folds);
// Whether the source has bodies for two of the symbols that start where this one does.
bool symbol_has_two_bodies(const struct symbols *symbols, const struct symbol *symbol,
			   struct dwarf *dwarf);
// Of the symbols that start at an address, the one that is a function's; false unless just one is.
bool symbols_find_function(const struct symbols *symbols, uint64_t start,
			   const struct source_frame *function, struct symbol *found);
