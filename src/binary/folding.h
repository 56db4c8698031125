// Linkers and compilers fold functions that have the same code into one, which keeps all their
// symbols. Those have to be told from aliases, which are several names for one function.
#pragma once

#include "binary/elf/elf.h"
#include "binary/symbols.h"

// Whether the linker that made the file is one that can fold.
bool linker_may_fold(const struct elf *elf);
// Whether another function has the code of `symbol`, which is what symbols_find() gave.
bool symbol_is_folded(const struct symbols *symbols, const struct symbol *symbol,
		      bool by_linker_that_folds);
