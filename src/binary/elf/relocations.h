// Relocations: the words that a loader or a linker has yet to fill in.
#pragma once

#include "binary/elf/elf.h"

struct elf_relocation {
	uint64_t place; // an address; in an ET_REL file, an offset in the section that it mends
	uint32_t type, symbol;
	bool has_addend; // if not, the addend is what the place holds
	uint64_t addend;
};

struct relocation_reader {
	struct cursor rest;
	uint8_t word_size;
	bool has_addends;
};

// It yields nothing unless `section` is of type SHT_REL or SHT_RELA.
struct relocation_reader relocations_in(const struct elf *elf, struct elf_section *section);
// False at the end.
bool relocations_next(struct relocation_reader *reader, struct elf_relocation *relocation);

// The address that the word at `address` holds once loaded, without the load bias. This may search
// all relocations.
uint64_t elf_pointer_at(const struct elf *elf, uint64_t address);
// The first writable word from `from` on that holds the address `target`; 0 if there is none.
uint64_t elf_find_pointer(const struct elf *elf, uint64_t target, uint64_t from);
