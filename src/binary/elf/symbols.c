#include "binary/elf/symbols.h"

#define VERSION_IS_HIDDEN 0x8000

static size_t entry_size(const struct elf *elf)
{
	return elf->word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

struct elf_symbol_table elf_symbol_table(const struct elf *elf, uint32_t type)
{
	struct elf_symbol_table table = { .elf = elf };
	struct elf_section *section = elf_find_section_of_type(elf, type);
	struct elf_section *names = section ? elf_section_at(elf, section->link) : NULL;
	if (!names || names->type != SHT_STRTAB)
		return table;
	table.entries = elf_section_data(elf, section);
	table.names = whole_strings(elf_section_data(elf, names));
	table.count = table.entries.size / entry_size(elf);
	if (type == SHT_DYNSYM)
		table.versions =
			elf_section_data(elf, elf_find_section_of_type(elf, SHT_GNU_versym));
	else
		table.high_sections =
			elf_section_data(elf, elf_find_section_of_type(elf, SHT_SYMTAB_SHNDX));
	return table;
}

static const struct elf_section *section_of(const struct elf_symbol_table *table, uint64_t index,
					    uint16_t number)
{
	if (number == SHN_XINDEX) {
		struct cursor c = cursor_at(table->high_sections, index * 4, table->elf->swap);
		return elf_section_at(table->elf, take_u32(&c));
	}
	bool is_known = number && number < SHN_LORESERVE && table->elf->has_section_headers;
	return is_known ? elf_section_at(table->elf, number) : NULL;
}

bool elf_symbol_at(const struct elf_symbol_table *table, uint64_t index, struct elf_symbol *symbol)
{
	const struct elf *elf = table->elf;
	if (index >= table->count)
		return false;
	struct cursor c = cursor_at(table->entries, index * entry_size(elf), elf->swap);
	uint32_t name = take_u32(&c);
	symbol->name = name ? string_at(table->names, name) : NULL;
	if (elf->word_size == 4) {
		symbol->value = take_u32(&c);
		symbol->size = take_u32(&c);
	}
	uint8_t info = take_u8(&c);
	symbol->type = ELF64_ST_TYPE(info);
	symbol->binding = ELF64_ST_BIND(info);
	symbol->visibility = ELF64_ST_VISIBILITY(take_u8(&c));
	uint16_t section = take_u16(&c);
	if (elf->word_size != 4) {
		symbol->value = take_u64(&c);
		symbol->size = take_u64(&c);
	}
	symbol->section = section_of(table, index, section);
	symbol->is_in_file = section != SHN_UNDEF && section != SHN_ABS && section != SHN_COMMON;
	if (elf->type == ET_REL && symbol->section)
		symbol->value += symbol->section->address;
	return true;
}

bool elf_find_export(const struct elf *elf, const char *name, struct elf_symbol *symbol)
{
	uint32_t hash = 5381;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	struct cursor c = cursor_over(
		elf_section_data(elf, elf_find_section_of_type(elf, SHT_GNU_HASH)), elf->swap);
	uint32_t bucket_count = take_u32(&c), first = take_u32(&c), filter_words = take_u32(&c);
	cursor_skip(&c, 4 + (uint64_t)filter_words * elf->word_size);
	struct bytes buckets = take_array(&c, bucket_count, 4);
	if (c.failed || !bucket_count)
		return false;
	struct cursor bucket = cursor_at(buckets, 4 * (uint64_t)(hash % bucket_count), elf->swap);
	uint64_t index = take_u32(&bucket);
	cursor_skip(&c, 4 * (index - first));
	struct elf_symbol_table table = elf_symbol_table(elf, SHT_DYNSYM);
	// The low bit of an entry ends its chain.
	for (uint32_t entry = 0; index && !(entry & 1) && c.left; index++) {
		entry = take_u32(&c);
		if ((entry | 1) == (hash | 1) && elf_symbol_at(&table, index, symbol) &&
		    same_string(symbol->name, name))
			return symbol->is_in_file;
	}
	return false;
}

static bool is_function(const struct elf_symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

// Assembly often gives its functions no type. Mapping symbols ("$x") and local labels are not that.
static bool is_untyped_code(const struct elf_symbol *symbol, const struct elf_section *section)
{
	return symbol->type == STT_NOTYPE && section && section->flags & SHF_EXECINSTR &&
	       symbol->name[0] != '$' && symbol->name[0] != '.';
}

static unsigned flags_of(const struct elf_symbol_table *table, size_t index,
			 const struct elf_symbol *symbol)
{
	struct cursor version = cursor_at(table->versions, index * 2, table->elf->swap);
	return (symbol->binding == STB_LOCAL ? SYMBOL_LOCAL : 0) |
	       (symbol->binding == STB_WEAK ? SYMBOL_WEAK : 0) |
	       (take_u16(&version) & VERSION_IS_HIDDEN ? SYMBOL_OLD_VERSION : 0) |
	       (symbol->type == STT_GNU_IFUNC ? SYMBOL_INDIRECT : 0) |
	       (symbol->size ? 0 : SYMBOL_UNSIZED);
}

void elf_add_symbols(const struct elf_symbol_table *table, enum symbol_kind kind,
		     struct symbols *symbols)
{
	struct elf_symbol entry;
	const char *file = NULL;
	// Most are of code. Room that is not used costs nothing, and growing would copy them all.
	if (kind == SYMBOLS_OF_CODE && !(vec_reserve(&symbols->ranges, table->count) &&
					 vec_reserve(&symbols->names, table->count)))
		return;
	for (size_t i = 0; elf_symbol_at(table, i, &entry); i++) {
		if (entry.type == STT_FILE) // Link-time optimisation makes up a name.
			file = entry.name && *entry.name && *entry.name != '<' ? entry.name : NULL;
		if (!entry.name || !entry.is_in_file)
			continue;
		const struct elf_section *section = entry.section;
		if (section && !(section->flags & SHF_ALLOC))
			continue;
		bool is_wanted = kind == SYMBOLS_OF_DATA
					 ? entry.type == STT_OBJECT && entry.size
					 : is_function(&entry) || is_untyped_code(&entry, section);
		if (!is_wanted || (!entry.size && !section))
			continue;
		// The low bit of a 32-bit ARM function only says that it is Thumb code.
		uint64_t start = entry.value &
				 ~(uint64_t)(table->elf->arch == ARCH_ARM && is_function(&entry));
		uint64_t end = entry.size ? start + entry.size : section->address + section->size;
		unsigned flags =
			flags_of(table, i, &entry) | (start != entry.value ? SYMBOL_THUMB : 0);
		// A hidden symbol was global until it was linked.
		bool is_static = entry.binding == STB_LOCAL && entry.visibility == STV_DEFAULT;
		if (!symbols_add(symbols, (struct symbol){ entry.name, start, end, flags,
							   is_static ? file : NULL }))
			return;
	}
}
