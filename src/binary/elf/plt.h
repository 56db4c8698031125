// Names for PLT stubs, which have no symbols: the slot that a stub jumps through has a relocation,
// and that names the function.
#pragma once

#include "binary/elf/symbols.h"

// Adds a symbol "name@plt" for each stub. `functions` is finished, and names the targets of
// indirect functions, whose relocations give only an address. False if the names are out
// of all proportion to the file, and some are left out.
bool plt_add_symbols(const struct elf *elf, const struct symbols *functions, struct symbols *stubs);

// Whether a section holds stubs.
bool plt_is_section(const struct elf_section *section);
