// Object files (ET_REL), such as kernel modules, which have no addresses until they are linked.
#pragma once

#include "binary/elf/elf.h"

// Gives each section that would be loaded an address. Code comes first, from 0, laid out as Linux
// lays out a module's.
void elf_object_place_sections(struct elf *elf);
// Fills in the addresses and offsets in the data of a debug section. If we do not know how, the
// section is left empty.
void elf_object_relocate(const struct elf *elf, struct elf_section *section);
