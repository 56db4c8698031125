#include "binary/elf/plt.h"

#include "base/decompress.h"
#include "base/limits.h"
#include "base/sorted.h"
#include "binary/elf/dynamic.h"
#include "binary/elf/plt_stubs.h"
#include "binary/elf/relocations.h"

// The relocations that fill in a slot with the address of a function.
static const struct slot_types {
	enum arch arch;
	uint32_t lazy, eager, indirect;
} slot_types[] = {
	{ ARCH_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE },
	{ ARCH_I386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE },
	{ ARCH_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE },
	{ ARCH_ARM, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE },
	{ ARCH_RISCV64, R_RISCV_JUMP_SLOT, R_RISCV_64, R_RISCV_IRELATIVE },
};

struct slot {
	uint64_t address;
	const char *function;
};

struct placed_stub {
	uint64_t address;
	struct stub stub;
};

struct namer {
	const struct elf *elf;
	const struct symbols *functions;
	const struct slot_types *types;
	struct elf_symbol_table dynamic;
	VEC(struct slot) slots;	    // by address
	VEC(const char *) by_order; // as the relocations of the PLT's own slots stand
	VEC(struct placed_stub) stubs;
};

bool plt_is_section(const struct elf_section *section)
{
	return section->flags & SHF_EXECINSTR &&
	       (starts_with(section->name, ".plt") || same_string(section->name, ".iplt"));
}

// An indirect function's relocation gives only the address of its resolver, which has its name.
static const char *indirect_function(const struct namer *namer,
				     const struct elf_relocation *relocation)
{
	struct cursor slot =
		cursor_over(elf_bytes_at(namer->elf, relocation->place), namer->elf->swap);
	uint64_t address = relocation->has_addend ? relocation->addend
						  : take_uint(&slot, namer->elf->word_size);
	if (namer->elf->arch == ARCH_ARM)
		address &= ~UINT64_C(1); // which marks Thumb code
	struct symbol resolver;
	return symbols_find(namer->functions, address, &resolver) && resolver.start == address
		       ? resolver.name
		       : NULL;
}

static const char *target_of(const struct namer *namer, const struct elf_relocation *relocation)
{
	if (relocation->type == namer->types->indirect)
		return indirect_function(namer, relocation);
	// Any code may jump through an eager slot, so only its section shows that it is a stub.
	bool is_slot = relocation->type == namer->types->lazy ||
		       (relocation->type == namer->types->eager && namer->elf->has_section_headers);
	struct elf_symbol imported;
	return is_slot && elf_symbol_at(&namer->dynamic, relocation->symbol, &imported)
		       ? imported.name
		       : NULL;
}

static void read_slots(struct namer *namer, struct elf_section *section)
{
	bool is_for_plt = ends_with(section->name, ".plt");
	struct relocation_reader reader = relocations_in(namer->elf, section);
	for (struct elf_relocation relocation; relocations_next(&reader, &relocation);) {
		struct slot slot = { relocation.place, target_of(namer, &relocation) };
		if (slot.function)
			(void)vec_push(&namer->slots, slot);
		if (is_for_plt)
			(void)vec_push(&namer->by_order, slot.function);
	}
}

static void decode_stubs(struct namer *namer, struct bytes code, uint64_t address)
{
	while (code.size) {
		struct stub stub = plt_decode_stub(namer->elf->arch, code, address);
		stub.size = MIN(stub.size, code.size);
		// Among other code, a push and a jump are too little to go by.
		bool is_sure = stub.kind != STUB_BY_INDEX || namer->elf->has_section_headers;
		if (stub.kind && is_sure &&
		    !vec_push(&namer->stubs, (struct placed_stub){ address, stub }))
			return;
		code = bytes_from(code, stub.size);
		address += stub.size;
	}
}

static void find_stubs(struct namer *namer)
{
	const struct elf *elf = namer->elf;
	if (elf->has_section_headers) {
		vec_for_each(section, &elf->sections)
			if (plt_is_section(section))
				decode_stubs(namer, elf_section_data(elf, section),
					     section->address);
		return;
	}
	vec_for_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		struct bytes code = bytes_slice(elf->bytes, segment->offset, segment->file_size);
		uint64_t address = align_up(segment->address, 8);
		decode_stubs(namer, bytes_from(code, address - segment->address), address);
	}
}

// NULL if it leads to no function that we know.
static const char *function_of(const struct namer *namer, const struct stub *stub, uint64_t got)
{
	if (stub->kind == STUB_BY_INDEX)
		return stub->value < namer->by_order.count ? namer->by_order.at[stub->value] : NULL;
	uint64_t slot = stub->kind == STUB_BY_SLOT ? stub->value : (uint32_t)(got + stub->value);
	size_t count = vec_count_up_to(&namer->slots, slot);
	return count && namer->slots.at[count - 1].address == slot
		       ? namer->slots.at[count - 1].function
		       : NULL;
}

static size_t count_named(const struct namer *namer, uint64_t got)
{
	size_t count = 0;
	vec_for_each(placed, &namer->stubs)
		count += function_of(namer, &placed->stub, got) != NULL;
	return count;
}

// What i386 code keeps in %ebx: the PLT's own table, except that mold takes the general one.
static uint64_t find_got(const struct namer *namer)
{
	const struct elf_section *own = elf_find_section(namer->elf, ".got.plt");
	const struct elf_section *general = elf_find_section(namer->elf, ".got");
	uint64_t got = own ? own->address : elf_dynamic_value(namer->elf, DT_PLTGOT);
	return general && count_named(namer, general->address) > count_named(namer, got)
		       ? general->address
		       : got;
}

// lld may move an indirect function's symbol to its stub, which leaves the resolver's own name
// behind. mold's symbols for stubs are no use to us.
static const char *moved_symbol(const struct namer *namer, uint64_t address)
{
	struct symbol symbol;
	return symbols_find(namer->functions, address, &symbol) && symbol.start == address &&
			       symbol.flags & SYMBOL_UNSIZED && !strchr(symbol.name, '$') &&
			       !same_string(symbol.name, "_PROCEDURE_LINKAGE_TABLE_")
		       ? symbol.name
		       : NULL;
}

// Without its version. One that is too long stays so, and is cut where it is shown.
static size_t length_to_copy(const char *name)
{
	size_t length = strnlen(name, LIMIT_NAME_LENGTH + 1);
	const char *version = memchr(name, '@', length);
	return version ? (size_t)(version - name) : length;
}

// Any number of stubs may lead to one function, and each gets a copy of its name.
static bool name_stubs(const struct namer *namer, struct symbols *stubs)
{
	uint64_t room = decompress_allowance(namer->elf->stored_size);
	uint64_t got = namer->elf->arch == ARCH_I386 ? find_got(namer) : 0;
	vec_for_each(placed, &namer->stubs) {
		const char *function = function_of(namer, &placed->stub, got);
		const char *moved = function ? moved_symbol(namer, placed->address) : NULL;
		function = moved ? moved : function;
		size_t length = function ? length_to_copy(function) : 0;
		if (length > room)
			return false;
		room -= length;
		char *name = length ? arena_alloc(&stubs->arena, length + sizeof "@plt") : NULL;
		if (!name)
			continue;
		memcpy(mempcpy(name, function, length), "@plt", sizeof "@plt");
		symbols_add(stubs, (struct symbol){ name, placed->address,
						    placed->address + placed->stub.size, 0 });
	}
	return true;
}

bool plt_add_symbols(const struct elf *elf, const struct symbols *functions, struct symbols *stubs)
{
	struct namer namer = { elf, functions, .dynamic = elf_symbol_table(elf, SHT_DYNSYM) };
	for (size_t i = 0; i < ARRAY_SIZE(slot_types); i++)
		if (slot_types[i].arch == elf->arch)
			namer.types = &slot_types[i];
	if (!namer.types)
		return true;
	vec_for_each(section, &elf->sections)
		if (section->flags & SHF_ALLOC)
			read_slots(&namer, section);
	if (namer.slots.count && vec_sort_by_key(&namer.slots))
		find_stubs(&namer);
	bool is_whole = name_stubs(&namer, stubs);
	vec_free(&namer.slots);
	vec_free(&namer.by_order);
	vec_free(&namer.stubs);
	return is_whole;
}
