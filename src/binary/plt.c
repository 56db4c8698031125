#include "binary/plt.h"

#include "base/sorted.h"

struct slot {
	uint64_t address;
	const char *function;
};

struct namer {
	const struct elf *elf;
	const struct symbols *functions;
	struct elf_symbol_table dynamic;
	VEC(struct slot) slots;	    // by address
	VEC(const char *) by_order; // as the relocations of the PLT's own slots stand
};

bool plt_is_section(const struct elf_section *section)
{
	return section->flags & SHF_EXECINSTR &&
	       (starts_with(section->name, ".plt") || same_string(section->name, ".iplt"));
}

static const char *target_of(const struct namer *namer, uint64_t info, uint64_t addend)
{
	struct elf_symbol imported;
	struct symbol resolver;
	uint32_t type = ELF64_R_TYPE(info);
	if (type == R_X86_64_IRELATIVE)
		return symbols_find(namer->functions, addend, &resolver) && resolver.start == addend
			       ? resolver.name
			       : NULL;
	if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
		return NULL;
	return elf_symbol_at(&namer->dynamic, ELF64_R_SYM(info), &imported) ? imported.name : NULL;
}

static void read_relocations(struct namer *namer, struct elf_section *section)
{
	bool is_for_plt = same_string(section->name, ".rela.plt");
	struct cursor c = cursor_over(elf_section_data(namer->elf, section), namer->elf->swap);
	while (c.left >= sizeof(Elf64_Rela)) {
		uint64_t address = take_u64(&c), info = take_u64(&c), addend = take_u64(&c);
		struct slot slot = { address, target_of(namer, info, addend) };
		if (slot.function)
			(void)vec_push(&namer->slots, slot);
		if (is_for_plt)
			(void)vec_push(&namer->by_order, slot.function);
	}
}

static bool take_opcode(struct cursor *c, const char *opcode)
{
	bool is_next = bytes_start_with(cursor_rest(c), opcode, strlen(opcode));
	cursor_skip(c, is_next ? strlen(opcode) : 0);
	return is_next;
}

// The function that the stub at `address` leads to; NULL if it is no stub.
static const char *stub_function(const struct namer *namer, struct cursor stub, uint64_t address)
{
	size_t size = stub.left;
	take_opcode(&stub, "\xf3\x0f\x1e\xfa"); // endbr64
	// With a second PLT, the first keeps only the lazy half of each stub: push $index.
	if (take_opcode(&stub, "\x68")) {
		uint32_t index = take_u32(&stub);
		return index < namer->by_order.count ? namer->by_order.at[index] : NULL;
	}
	if (take_opcode(&stub, "\x41\xbb")) // mold: mov $index, %r11d
		cursor_skip(&stub, 4);
	take_opcode(&stub, "\xf2");	     // bnd
	if (!take_opcode(&stub, "\xff\x25")) // jmp *slot(%rip)
		return NULL;
	int32_t distance = (int32_t)take_u32(&stub);
	uint64_t slot = address + (size - stub.left) + distance;
	size_t count = vec_count_up_to(&namer->slots, slot);
	return count && namer->slots.at[count - 1].address == slot
		       ? namer->slots.at[count - 1].function
		       : NULL;
}

static void name_stubs(const struct namer *namer, struct elf_section *section,
		       struct symbols *stubs)
{
	struct cursor c = cursor_over(elf_section_data(namer->elf, section), namer->elf->swap);
	// Stubs with no lazy half are a jump and a two-byte nop.
	bool are_short = bytes_start_with(bytes_from(cursor_rest(&c), 6), "\x66\x90", 2);
	size_t size = are_short ? 8 : 16;
	for (uint64_t address = section->address; c.left >= size; address += size) {
		const char *function = stub_function(namer, take_cursor(&c, size), address);
		size_t length = function ? strcspn(function, "@") : 0;
		char *name = length ? arena_alloc(&stubs->arena, length + sizeof "@plt") : NULL;
		if (!name)
			continue;
		memcpy(mempcpy(name, function, length), "@plt", sizeof "@plt");
		symbols_add(stubs, (struct symbol){ name, address, address + size, 0 });
	}
}

void plt_add_symbols(const struct elf *elf, const struct symbols *functions, struct symbols *stubs)
{
	if (elf->arch != ARCH_X86_64 || elf->word_size != 8)
		return;
	struct namer namer = { elf, functions, .dynamic = elf_symbol_table(elf, SHT_DYNSYM) };
	vec_for_each(section, &elf->sections)
		if (section->type == SHT_RELA && section->flags & SHF_ALLOC)
			read_relocations(&namer, section);
	if (vec_sort_by_key(&namer.slots))
		vec_for_each(section, &elf->sections)
			if (plt_is_section(section))
				name_stubs(&namer, section, stubs);
	vec_free(&namer.slots);
	vec_free(&namer.by_order);
}
