#include "binary/elf/dynamic.h"

#include "binary/elf/relocations.h"

uint64_t elf_dynamic_value(const struct elf *elf, uint64_t tag)
{
	const struct elf_segment *segment = elf_find_segment(elf, PT_DYNAMIC);
	if (!segment)
		return 0;
	struct cursor c = cursor_over(bytes_slice(elf->bytes, segment->offset, segment->file_size),
				      elf->swap);
	for (uint64_t next; (next = take_uint(&c, elf->word_size)) != DT_NULL;) {
		uint64_t value = take_uint(&c, elf->word_size);
		if (next == tag)
			return value;
	}
	return 0;
}

static struct bytes bytes_of(const struct elf *elf, uint64_t tag)
{
	uint64_t address = elf_dynamic_value(elf, tag);
	return address ? elf_bytes_at(elf, address) : (struct bytes){ 0 };
}

// Its index, or 0 if the file has no such thing.
static uint32_t add_section(struct elf *elf, struct elf_section section, uint64_t tag)
{
	struct bytes bytes = bytes_slice(bytes_of(elf, tag), 0, section.size);
	if (!bytes.size)
		return 0;
	section.flags = SHF_ALLOC;
	section.address = elf_dynamic_value(elf, tag);
	section.offset = bytes.at - elf->bytes.at;
	return vec_push(&elf->sections, section) ? elf->sections.count - 1 : 0;
}

static void add_sized(struct elf *elf, const char *name, uint32_t type, uint64_t tag,
		      uint64_t size_tag)
{
	add_section(elf,
		    (struct elf_section){ name, type, .size = elf_dynamic_value(elf, size_tag) },
		    tag);
}

// The last symbol is the one that ends the chain of the highest bucket.
static uint64_t count_in_gnu_hash(const struct elf *elf)
{
	struct cursor c = cursor_over(bytes_of(elf, DT_GNU_HASH), elf->swap);
	uint32_t bucket_count = take_u32(&c), first = take_u32(&c), filter_words = take_u32(&c);
	cursor_skip(&c, 4 + (uint64_t)filter_words * elf->word_size);
	uint64_t last = 0;
	for (; bucket_count && !c.failed; bucket_count--) {
		uint32_t symbol = take_u32(&c);
		last = MAX(last, symbol);
	}
	if (last < first)
		return first;
	take_array(&c, last - first, 4);
	while (c.left && !(take_u32(&c) & 1))
		last++;
	return last + 1;
}

// Nothing gives the size of the symbol table, but each symbol is hashed or else is relocated by.
static uint64_t count_symbols(const struct elf *elf)
{
	struct cursor old_hash = cursor_at(bytes_of(elf, DT_HASH), 4, elf->swap);
	uint64_t count = take_u32(&old_hash);
	if (count)
		return count;
	count = count_in_gnu_hash(elf);
	vec_for_each(section, &elf->sections) {
		struct relocation_reader reader = relocations_in(elf, section);
		for (struct elf_relocation relocation; relocations_next(&reader, &relocation);)
			count = MAX(count, relocation.symbol + UINT64_C(1));
	}
	return count;
}

void elf_add_dynamic_sections(struct elf *elf)
{
	if (!elf_find_segment(elf, PT_DYNAMIC) ||
	    !vec_push(&elf->sections, (struct elf_section){ "" }))
		return;
	bool has_addends = elf_dynamic_value(elf, DT_PLTREL) == DT_RELA;
	add_sized(elf, ".rela.dyn", SHT_RELA, DT_RELA, DT_RELASZ);
	add_sized(elf, ".rel.dyn", SHT_REL, DT_REL, DT_RELSZ);
	add_sized(elf, has_addends ? ".rela.plt" : ".rel.plt", has_addends ? SHT_RELA : SHT_REL,
		  DT_JMPREL, DT_PLTRELSZ);
	uint64_t count = count_symbols(elf);
	struct elf_section names = { ".dynstr", SHT_STRTAB,
				     .size = elf_dynamic_value(elf, DT_STRSZ) };
	struct elf_section versions = { ".gnu.version", SHT_GNU_versym, .size = count * 2 };
	struct elf_section symbols = {
		.name = ".dynsym",
		.type = SHT_DYNSYM,
		.link = add_section(elf, names, DT_STRTAB),
		.size = count * (elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym)),
	};
	add_section(elf, symbols, DT_SYMTAB);
	add_section(elf, versions, DT_VERSYM);
}
