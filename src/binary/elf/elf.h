// One ELF file, mapped: its headers, and its sections expanded on demand. Once open, any number of
// threads may use it.
#pragma once

#include <elf.h>

#include "base/arch.h"
#include "base/build_id.h"
#include "base/file.h"
#include "base/once.h"
#include "base/vec.h"

#define SMALLEST_PAGE (4 * KIB)
#define LARGEST_PAGE (64 * KIB)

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
	bool is_too_large; // to be expanded
};

struct elf {
	char *path;
	struct mapped_file file; // unless it was opened from memory
	struct bytes bytes;
	uint64_t start; // of its header in `bytes`, from whose own start all offsets count
	uint8_t *owned_bytes;
	uint64_t stored_size; // of the file that it came from, which bounds what may be expanded
	_Atomic uint64_t expanded_size; // of its compressed sections, so far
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
// The same for one that starts at `start` in a larger file.
struct elf *elf_open_at(const char *path, uint64_t start, int *failure);
// Takes over `bytes`, which came from the heap, even on failure. `name` stands in for a path.
struct elf *elf_open_memory(const char *name, uint8_t *bytes, size_t size);
// An ELF file that is compressed as a whole, and is all or part of a file of `stored_size` bytes.
// `*failure` is EFBIG if it expands too far, and else ENOEXEC.
struct elf *elf_open_packed(const char *name, struct bytes packed, uint64_t stored_size,
			    int *failure);
// Frees the sections that were expanded, until they are asked for again. No other thread may use it
// meanwhile.
void elf_forget_expanded(struct elf *elf);
// Gives up the bytes and the sections. The header's fields and the segments stay.
void elf_unload(struct elf *elf);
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
// What was added to the file's own addresses, going by a map of its code.
bool elf_find_bias(const struct elf *elf, uint64_t start, uint64_t end, uint64_t offset,
		   uint64_t *bias);

// False for one that was opened from memory.
static inline bool elf_is_file(const struct elf *elf, const struct mapped_file *file)
{
	return file->inode && elf->file.inode == file->inode && elf->file.device == file->device;
}

// A table of strings without any that does not end, for which string_at() would search each time.
static inline struct bytes whole_strings(struct bytes table)
{
	const uint8_t *last = table.size ? memrchr(table.at, 0, table.size) : NULL;
	return (struct bytes){ table.at, last ? last + 1 - table.at : 0 };
}

// Looks through a run of notes.
struct build_id elf_build_id_in_notes(struct cursor notes);
