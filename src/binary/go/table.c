// Finding Go's table in a binary, and reading its header.
#include "binary/go/table.h"

#include "binary/elf/relocations.h"

#define MODULE_NAMES_WORD 1
#define MODULE_TEXT_WORD 22
#define MAX_MODULE_CANDIDATES 16

static bool take_version(struct cursor *c, enum go_version *version)
{
	static const uint32_t magics[] = {
		[GO_1_2] = 0xfffffffb,
		[GO_1_16] = 0xfffffffa,
		[GO_1_18] = 0xfffffff0,
		[GO_1_20] = 0xfffffff1,
	};
	uint32_t magic = take_u32(c);
	for (*version = GO_1_2; *version < ARRAY_SIZE(magics); ++*version)
		if (magics[*version] == magic)
			return take_u16(c) == 0;
	return false;
}

// Before 1.16 all offsets count from the start of the table.
static void take_old_parts(struct go_table *table, struct cursor *c, struct bytes all)
{
	table->functions = table->names = table->file_names = table->programs = all;
	table->index = take_array(c, 2 * (uint64_t)table->function_count + 1, table->field_size);
	table->unit_files = bytes_from(all, take_u32(c));
}

static void take_parts(struct go_table *table, struct cursor *c, struct bytes all)
{
	unsigned word = table->elf->word_size;
	cursor_skip(c, table->version >= GO_1_18 ? 2 * word : word); // file count, start of text
	struct bytes *parts[] = { &table->names, &table->unit_files, &table->file_names,
				  &table->programs };
	uint64_t start = take_uint(c, word);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		uint64_t end = take_uint(c, word);
		*parts[i] = bytes_slice(all, start, end - start);
		start = end;
	}
	table->functions = bytes_from(all, start);
	table->index = bytes_slice(table->functions, 0,
				   (2 * (uint64_t)table->function_count + 1) * table->field_size);
}

static bool read_header(struct go_table *table, uint64_t address)
{
	const struct elf *elf = table->elf;
	struct bytes all = elf_bytes_at(elf, address);
	struct cursor c = cursor_over(all, elf->swap);
	if (!take_version(&c, &table->version))
		return false;
	table->address = address;
	table->instruction_size = take_u8(&c);
	table->field_size = table->version >= GO_1_18 ? 4 : elf->word_size;
	if (take_u8(&c) != elf->word_size || !table->instruction_size)
		return false;
	table->function_count = (uint32_t)take_uint(&c, elf->word_size);
	(table->version == GO_1_2 ? take_old_parts : take_parts)(table, &c, all);
	return !c.failed && table->function_count && table->index.size && table->names.size &&
	       table->programs.size;
}

uint64_t go_module_word(const struct go_table *table, uint64_t module, unsigned word)
{
	return elf_pointer_at(table->elf, module + (uint64_t)word * table->elf->word_size);
}

// It starts with pointers to the table and to the names in it.
uint64_t go_find_module(const struct go_table *table)
{
	const struct elf *elf = table->elf;
	uint64_t names = table->address + (table->names.at - elf_bytes_at(elf, table->address).at);
	uint64_t module = 0;
	for (int i = 0; i < MAX_MODULE_CANDIDATES; i++) {
		module = elf_find_pointer(elf, table->address, module + 1);
		if (!module || go_module_word(table, module, MODULE_NAMES_WORD) == names)
			return module;
	}
	return 0;
}

// C code may come first in .text, so the section does not tell. Nor, since 1.26, does the header.
static bool find_text(struct go_table *table)
{
	if (table->version < GO_1_18)
		return true;
	table->text = elf_pointer_at(table->elf, table->address + 8 + 2UL * table->elf->word_size);
	uint64_t module = table->text ? 0 : go_find_module(table);
	if (module)
		table->text = go_module_word(table, module, MODULE_TEXT_WORD);
	return table->text;
}

static bool is_made_by_go(const struct elf *elf)
{
	if (elf_find_section(elf, ".go.buildinfo") || elf_find_section(elf, ".note.go.buildid"))
		return true;
	vec_for_each(segment, &elf->segments) {
		struct bytes notes = bytes_slice(elf->bytes, segment->offset, segment->file_size);
		if (segment->type == PT_NOTE && notes.size &&
		    memmem(notes.at, MIN(notes.size, 4 * KIB), "Go\0", 4))
			return true;
	}
	return false;
}

// A C linker merges the table of a position-independent program into .data.rel.ro. Only the table
// that `moduledata` points to will do: a program may hold other Go programs as data.
static bool search_segments(struct go_table *table)
{
	const struct elf *elf = table->elf;
	int candidates = 0;
	vec_for_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD)
			continue;
		struct cursor c = cursor_over(
			bytes_slice(elf->bytes, segment->offset, segment->file_size), elf->swap);
		for (uint64_t address = segment->address; c.left >= 4; address += 4) {
			if (take_u32(&c) >> 4 != 0xfffffff || !read_header(table, address))
				continue;
			if (table->version == GO_1_2 || go_find_module(table))
				return true;
			if (++candidates == MAX_MODULE_CANDIDATES)
				return false;
		}
	}
	return false;
}

struct go_table *go_table_open(const struct elf *elf)
{
	struct go_table found = { .elf = elf };
	const struct elf_section *section = elf_find_section(elf, ".gopclntab");
	if (!section)
		section = elf_find_section(elf, ".data.rel.ro.gopclntab");
	bool is_found = section ? read_header(&found, section->address)
				: is_made_by_go(elf) && search_segments(&found);
	struct go_table *table = is_found && find_text(&found) ? NEW(struct go_table) : NULL;
	if (table)
		*table = found;
	return table;
}
