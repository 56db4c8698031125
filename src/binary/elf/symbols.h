// The symbols in ELF files.
#pragma once

#include "binary/elf/elf.h"
#include "binary/symbols.h"

struct elf_symbol {
	const char *name;		   // NULL if it has none
	uint64_t value, size;		   // even in an object file, the value is an address
	const struct elf_section *section; // NULL if it is in none, or that is unknown
	bool is_in_file;		   // neither undefined nor a mere number
	uint8_t type, binding, visibility;
};

struct elf_symbol_table {
	const struct elf *elf;
	struct bytes entries, names;
	struct bytes versions;	    // of a dynamic table
	struct bytes high_sections; // the numbers that are too large for an entry
	size_t count;
};

// `type` is SHT_SYMTAB or SHT_DYNSYM. The table is empty if the file has none.
struct elf_symbol_table elf_symbol_table(const struct elf *elf, uint32_t type);
// False if there is no such symbol.
bool elf_symbol_at(const struct elf_symbol_table *table, uint64_t index, struct elf_symbol *symbol);
// A symbol that the file defines for others, found as the dynamic linker would by its GNU hash.
bool elf_find_export(const struct elf *elf, const char *name, struct elf_symbol *symbol);

enum symbol_kind {
	SYMBOLS_OF_CODE,
	SYMBOLS_OF_DATA,
	SYMBOL_KIND_COUNT,
};

void elf_add_symbols(const struct elf_symbol_table *table, enum symbol_kind kind,
		     struct symbols *symbols);
