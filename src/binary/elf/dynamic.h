// The dynamic segment: all that is left to go by when section headers have been stripped.
#pragma once

#include "binary/elf/elf.h"

// The value of an entry, such as DT_PLTGOT; 0 if there is none.
uint64_t elf_dynamic_value(const struct elf *elf, uint64_t tag);

// Makes up the sections of the dynamic symbols and relocations, for a file that has none.
void elf_add_dynamic_sections(struct elf *elf);
