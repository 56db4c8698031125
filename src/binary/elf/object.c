#include "binary/elf/object.h"

#include "binary/elf/relocations.h"
#include "binary/elf/symbols.h"

// Older headers lack these.
#define RISCV_SET_ULEB128 60
#define RISCV_SUB_ULEB128 61

#define LEB128 0 // in place of a number of bits
#define LONGEST_NUMBER 16

enum section_group {
	GROUP_CODE,
	GROUP_START_UP_CODE, // which the kernel keeps elsewhere, and frees
	GROUP_DATA,
	GROUP_COUNT,
};

enum operation {
	SET,
	ADD, // RISC-V's linker shortens code, so even a distance is a pair of relocations
	SUBTRACT,
};

static const struct relocation_kind {
	enum arch arch;
	uint16_t type;
	uint8_t bits;
	enum operation operation;
} kinds[] = {
	{ ARCH_X86_64, R_X86_64_32, 32, SET },
	{ ARCH_X86_64, R_X86_64_64, 64, SET },
	{ ARCH_I386, R_386_32, 32, SET },
	{ ARCH_AARCH64, R_AARCH64_ABS32, 32, SET },
	{ ARCH_AARCH64, R_AARCH64_ABS64, 64, SET },
	{ ARCH_ARM, R_ARM_ABS32, 32, SET },
	{ ARCH_PPC64, R_PPC64_ADDR32, 32, SET },
	{ ARCH_PPC64, R_PPC64_ADDR64, 64, SET },
	{ ARCH_PPC, R_PPC_ADDR32, 32, SET },
	{ ARCH_S390X, R_390_32, 32, SET },
	{ ARCH_S390X, R_390_64, 64, SET },
	{ ARCH_RISCV64, R_RISCV_32, 32, SET },
	{ ARCH_RISCV64, R_RISCV_64, 64, SET },
	{ ARCH_RISCV64, R_RISCV_ADD8, 8, ADD },
	{ ARCH_RISCV64, R_RISCV_ADD16, 16, ADD },
	{ ARCH_RISCV64, R_RISCV_ADD32, 32, ADD },
	{ ARCH_RISCV64, R_RISCV_ADD64, 64, ADD },
	{ ARCH_RISCV64, R_RISCV_SUB8, 8, SUBTRACT },
	{ ARCH_RISCV64, R_RISCV_SUB16, 16, SUBTRACT },
	{ ARCH_RISCV64, R_RISCV_SUB32, 32, SUBTRACT },
	{ ARCH_RISCV64, R_RISCV_SUB64, 64, SUBTRACT },
	{ ARCH_RISCV64, R_RISCV_SET8, 8, SET },
	{ ARCH_RISCV64, R_RISCV_SET16, 16, SET },
	{ ARCH_RISCV64, R_RISCV_SET32, 32, SET },
	{ ARCH_RISCV64, RISCV_SET_ULEB128, LEB128, SET },
	{ ARCH_RISCV64, RISCV_SUB_ULEB128, LEB128, SUBTRACT },
};

static enum section_group group_of(const struct elf_section *section)
{
	if (!(section->flags & SHF_EXECINSTR))
		return GROUP_DATA;
	return starts_with(section->name, ".init") ? GROUP_START_UP_CODE : GROUP_CODE;
}

void elf_object_place_sections(struct elf *elf)
{
	uint64_t next = 0;
	for (enum section_group group = 0; group < GROUP_COUNT; group++) {
		vec_for_each(section, &elf->sections) {
			if (!(section->flags & SHF_ALLOC) || group_of(section) != group)
				continue;
			section->address = align_up(next, MAX(section->alignment, 1));
			next = section->address + section->size;
		}
	}
}

// With `any_type`, the first of that architecture. NULL if there is none.
static const struct relocation_kind *find_kind(enum arch arch, uint32_t type, bool any_type)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].arch == arch && (any_type || kinds[i].type == type))
			return &kinds[i];
	return NULL;
}

// A LEB128 number keeps the length that it has.
static void store(const struct elf *elf, uint8_t *place, size_t size, bool is_leb, uint64_t value)
{
	bool is_big_endian = elf->swap != HOST_IS_BIG_ENDIAN;
	for (size_t i = 0; i < size; i++, value >>= is_leb ? 7 : 8) {
		if (is_leb)
			place[i] = (place[i] & 0x80) | (value & 0x7f);
		else
			place[is_big_endian ? size - 1 - i : i] = value;
	}
}

static void apply(const struct elf_symbol_table *symbols, const struct elf_relocation *relocation,
		  struct bytes data)
{
	const struct elf *elf = symbols->elf;
	const struct relocation_kind *kind = find_kind(elf->arch, relocation->type, false);
	struct elf_symbol symbol;
	// The other kinds are for thread-local variables, which we do not read.
	if (!kind || !elf_symbol_at(symbols, relocation->symbol, &symbol))
		return;
	struct cursor c = cursor_at(data, relocation->place, elf->swap);
	c.left = MIN(c.left, LONGEST_NUMBER);
	uint8_t *place = (uint8_t *)c.at;
	uint64_t old = kind->bits == LEB128 ? take_uleb(&c) : take_uint(&c, kind->bits / 8);
	uint64_t value = symbol.value + (relocation->has_addend ? relocation->addend : old);
	if (kind->operation != SET)
		value = kind->operation == ADD ? old + value : old - value;
	if (!c.failed)
		store(elf, place, c.at - place, kind->bits == LEB128, value);
}

// An empty range at the start of the code has become the two zeros that end a list. As linkers do,
// we make it an empty range elsewhere.
static void keep_list_going(const struct elf *elf, struct bytes ranges, uint64_t place)
{
	size_t word = elf->word_size;
	struct cursor c = cursor_at(ranges, place - word, elf->swap);
	uint8_t *pair = (uint8_t *)c.at;
	if (place / word % 2 && !take_uint(&c, word) && !take_uint(&c, word) && !c.failed) {
		store(elf, pair, word, false, 1);
		store(elf, pair + word, word, false, 1);
	}
}

static struct elf_section *relocations_for(const struct elf *elf, const struct elf_section *section)
{
	vec_for_each(each, &elf->sections)
		if ((each->type == SHT_REL || each->type == SHT_RELA) &&
		    elf_section_at(elf, each->info) == section)
			return each;
	return NULL;
}

void elf_object_relocate(const struct elf *elf, struct elf_section *section)
{
	struct elf_section *relocations = relocations_for(elf, section);
	if (!relocations || !section->data.size)
		return;
	if (!section->owns_data) {
		uint8_t *copy = memory_alloc(section->data.size);
		section->data.at = copy ? memcpy(copy, section->data.at, section->data.size) : NULL;
		section->owns_data = true;
	}
	if (!section->data.at || !find_kind(elf->arch, 0, true)) {
		section->data.size = 0;
		return;
	}
	struct elf_symbol_table symbols = elf_symbol_table(elf, SHT_SYMTAB);
	struct relocation_reader reader = relocations_in(elf, relocations);
	bool has_old_ranges = ends_with(section->name, "debug_ranges");
	for (struct elf_relocation relocation; relocations_next(&reader, &relocation);) {
		apply(&symbols, &relocation, section->data);
		if (has_old_ranges)
			keep_list_going(elf, section->data, relocation.place);
	}
}
