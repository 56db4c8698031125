// One ELF file, mapped: its headers, and its sections expanded on demand. Once open, any number of
// threads may use it.
#pragma once

#include <elf.h>

#include "base/arch.h"
#include "base/build_id.h"
#include "base/file.h"
#include "base/once.h"
#include "base/vec.h"

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, file_size, memory_size, physical_address;
};

struct elf_section {
	const char *name;
	uint32_t type, link, info;
	uint64_t flags, address, offset, size, alignment, entry_size;
	struct once once;
	struct bytes data; // read it through elf_section_data()
	bool owns_data;
};

struct elf {
	char *path;
	struct mapped_file file; // unless it was opened from memory
	struct bytes bytes;
	uint8_t *owned_bytes;
	enum arch arch;
	uint16_t type; // ET_EXEC and so on
	uint8_t word_size;
	bool swap;
	bool has_section_headers; // if not, `sections` has what the dynamic segment tells of
	uint64_t entry;
	struct build_id build_id;
	VEC(struct elf_segment) segments;
	VEC(struct elf_section) sections;
};

// NULL with `*failure` set to an errno value, which is ENOEXEC for a file that is not ELF.
struct elf *elf_open(const char *path, int *failure);
// Takes over `bytes`, which came from the heap, even on failure. `name` stands in for a path.
struct elf *elf_open_memory(const char *name, uint8_t *bytes, size_t size);
// Accepts NULL.
void elf_close(struct elf *elf);

// These find only sections that have bytes in this file. ".debug_x" also finds ".zdebug_x".
struct elf_section *elf_find_section(const struct elf *elf, const char *name);
struct elf_section *elf_find_section_of_type(const struct elf *elf, uint32_t type);
// NULL if there is no such section.
struct elf_section *elf_section_at(const struct elf *elf, uint64_t index);
// Expanded if it is compressed, and relocated if it is an object file's debug information.
// Nothing if it is damaged or `section` is NULL.
struct bytes elf_section_data(const struct elf *elf, struct elf_section *section);

const struct elf_segment *elf_find_segment(const struct elf *elf, uint32_t type);
// False if no segment loads that part of the file.
bool elf_address_of_offset(const struct elf *elf, uint64_t offset, uint64_t *address);
// The file's bytes from `address` to the end of its segment.
struct bytes elf_bytes_at(const struct elf *elf, uint64_t address);
uint64_t elf_lowest_code_address(const struct elf *elf);

// Looks through a run of notes.
struct build_id elf_build_id_in_notes(struct cursor notes);
