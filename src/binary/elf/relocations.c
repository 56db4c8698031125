#include "binary/elf/relocations.h"

struct relocation_reader relocations_in(const struct elf *elf, struct elf_section *section)
{
	bool has_any = section->type == SHT_REL || section->type == SHT_RELA;
	return (struct relocation_reader){
		.rest = cursor_over(elf_section_data(elf, has_any ? section : NULL), elf->swap),
		.word_size = elf->word_size,
		.has_addends = section->type == SHT_RELA,
	};
}

bool relocations_next(struct relocation_reader *reader, struct elf_relocation *relocation)
{
	struct cursor *c = &reader->rest;
	bool is_wide = reader->word_size == 8;
	uint64_t place = take_uint(c, reader->word_size), info = take_uint(c, reader->word_size);
	*relocation = (struct elf_relocation){
		.place = place,
		.type = is_wide ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info),
		.symbol = is_wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info),
		.has_addend = reader->has_addends,
		.addend = reader->has_addends ? take_uint(c, reader->word_size) : 0,
	};
	return !c->failed;
}

// Some linkers leave a pointer zero in the file, so that only its relocation has the address.
// Finds the first such relocation that `matches`.
static bool find_relative(const struct elf *elf, const struct elf_relocation *wanted,
			  bool (*matches)(const struct elf_relocation *,
					  const struct elf_relocation *),
			  struct elf_relocation *found)
{
	vec_for_each(section, &elf->sections) {
		if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
			continue;
		struct relocation_reader reader = relocations_in(elf, section);
		while (relocations_next(&reader, found))
			if (!found->symbol && matches(found, wanted))
				return true;
	}
	return false;
}

static bool has_place(const struct elf_relocation *found, const struct elf_relocation *wanted)
{
	return found->place == wanted->place;
}

static bool has_target(const struct elf_relocation *found, const struct elf_relocation *wanted)
{
	return found->addend == wanted->addend && found->place >= wanted->place;
}

uint64_t elf_pointer_at(const struct elf *elf, uint64_t address)
{
	struct cursor c = cursor_over(elf_bytes_at(elf, address), elf->swap);
	struct elf_relocation wanted = { .place = address }, found;
	uint64_t stored = take_uint(&c, elf->word_size);
	return !stored && find_relative(elf, &wanted, has_place, &found) ? found.addend : stored;
}

uint64_t elf_find_pointer(const struct elf *elf, uint64_t target, uint64_t from)
{
	struct elf_relocation wanted = { .place = from, .addend = target }, found;
	if (find_relative(elf, &wanted, has_target, &found))
		return found.place;
	vec_for_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_W))
			continue;
		uint64_t address = align_up(MAX(from, segment->address), elf->word_size);
		struct cursor c =
			cursor_at(bytes_slice(elf->bytes, segment->offset, segment->file_size),
				  address - segment->address, elf->swap);
		for (; c.left >= elf->word_size; address += elf->word_size)
			if (take_uint(&c, elf->word_size) == target)
				return address;
	}
	return 0;
}
