// The instructions of an annotation. Each becomes a frame of the profile, so that it is named just
// as the samples were.
#include "analysis/annotate/annotation.h"
#include "base/limits.h"
#include "base/sorted.h"
#include "binary/disasm/disassembly.h"
#include "symbolize/symbolize.h"

// A symbol with no size reaches to the next, which can be far off.
#define MAX_CODE_SIZE (4 * MIB)

struct hit {
	uint64_t offset; // within the instruction
	uint32_t frame, listing;
};

struct lister {
	struct annotation *annotation;
	unsigned flags;
	VEC(struct hit) hits;
	struct table listing_table;
};

static void lister_free(struct lister *lister)
{
	vec_free(&lister->hits);
	table_free(&lister->listing_table);
}

// One file can be several modules, as when recordings are merged.
static const void *code_owner(struct module *module)
{
	const struct binary *binary = module_binary(module);
	return binary ? (const void *)binary : module;
}

static uint32_t listing_of(struct lister *lister, uint32_t frame)
{
	struct annotation *annotation = lister->annotation;
	const struct profile *profile = annotation->profile;
	struct frame_names names = profile->names.frames.at[frame];
	struct listing wanted = {
		.module = profile_module(profile, profile->stacks.frames.at[frame].module),
		.start = names.symbol_offset,
		.function = profile->names.locations.at[names.first + names.count - 1].function,
	};
	uint64_t hash = hash_mix(hash_u64(wanted.start), wanted.function);
	table_for_each_match(index, &lister->listing_table, hash) {
		const struct listing *known = &annotation->listings.at[index];
		if (known->start == wanted.start && known->function == wanted.function &&
		    code_owner(known->module) == code_owner(wanted.module))
			return index;
	}
	return table_push(&lister->listing_table, hash, &annotation->listings, wanted);
}

static bool is_thumb_in(const struct elf *elf, uint32_t table_type, uint64_t address)
{
	struct elf_symbol_table table = elf_symbol_table(elf, table_type);
	struct elf_symbol symbol;
	for (size_t i = 0; elf_symbol_at(&table, i, &symbol); i++)
		if (symbol.type == STT_FUNC && symbol.value == (address | 1))
			return true;
	return false;
}

static unsigned flags_for(struct binary *binary, uint64_t address)
{
	const struct elf *elf = binary_elf(binary);
	unsigned flags = (elf->swap != HOST_IS_BIG_ENDIAN ? DISASSEMBLE_BIG_ENDIAN : 0) |
			 (elf->word_size == 8 ? DISASSEMBLE_64_BIT : 0);
	if (elf->arch != ARCH_ARM)
		return flags;
	const struct elf *debug = binary_debug_elf(binary);
	bool is_thumb = is_thumb_in(elf, SHT_SYMTAB, address) ||
			is_thumb_in(elf, SHT_DYNSYM, address) ||
			(debug && is_thumb_in(debug, SHT_SYMTAB, address));
	return flags | (is_thumb ? DISASSEMBLE_16_BIT : 0);
}

static bool note_gap(struct lister *lister, const struct module *module, const char *reason)
{
	AUTO_FREE char *message = memory_format("%s: %s", module->path, reason);
	return message && strings_add(&lister->annotation->gaps, message) != NONE;
}

static uint32_t add_frame(struct profile *profile, const struct module *module, uint64_t offset)
{
	return stacks_add_frame(&profile->stacks,
				&(struct frame){ .offset = offset, .module = module->id });
}

static bool decode(struct annotation *annotation, struct listing *listing,
		   struct disassembler *disassembler, struct bytes code, uint64_t first_address)
{
	struct profile *profile = annotation->profile;
	struct instruction decoded;
	for (size_t at = 0; at < code.size; at += decoded.size) {
		disassemble(disassembler, bytes_from(code, at), first_address + at, &decoded);
		struct annotated_instruction instruction = {
			.offset = listing->start + at,
			.address = first_address + at,
			.text = arena_copy_string(&annotation->arena, decoded.text),
			.size = decoded.size,
			.frame = add_frame(profile, listing->module, listing->start + at),
			.target = NONE,
		};
		uint64_t distance = decoded.target - first_address, address;
		if (decoded.has_target && distance >= code.size &&
		    module_address_of(listing->module, listing->start + distance, &address) &&
		    address == decoded.target)
			instruction.target =
				add_frame(profile, listing->module, listing->start + distance);
		if (!instruction.text || instruction.frame == NONE ||
		    !vec_push(&listing->instructions, instruction))
			return false;
	}
	return true;
}

static uint64_t symbol_size(const struct listing *listing)
{
	struct source_frame sources[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = sources };
	module_symbolize(listing->module, SYMBOLS_OF_CODE, listing->start, &symbolized);
	bool is_there = (symbolized.symbol.name || symbolized.symbol.flags & SYMBOL_NAMELESS) &&
			symbolized.symbol.start == listing->start;
	return is_there ? MIN(symbolized.symbol.end - symbolized.symbol.start, MAX_CODE_SIZE) : 0;
}

static bool list_symbol(struct lister *lister, struct listing *listing)
{
	uint64_t address, size = symbol_size(listing);
	struct binary *binary = module_address_of(listing->module, listing->start, &address);
	struct bytes code =
		binary ? elf_bytes_at(binary_elf(binary), address) : (struct bytes){ 0 };
	if (!code.size)
		return note_gap(lister, listing->module, "its code is not at hand");
	if (!size)
		return note_gap(lister, listing->module,
				"no symbol says where the function starts");
	struct disassembler *disassembler;
	struct unspool_error *error =
		disassembler_new(binary_elf(binary)->arch,
				 lister->flags | flags_for(binary, address), &disassembler);
	if (error) {
		bool is_noted = note_gap(lister, listing->module, unspool_error_message(error));
		unspool_error_free(error);
		return is_noted;
	}
	code.size = MIN(code.size, size);
	bool is_done = decode(lister->annotation, listing, disassembler, code, address);
	disassembler_free(disassembler);
	return is_done;
}

// Leaves out the code of a symbol that is not of the function inlined into it.
static void keep_own_instructions(const struct annotation *annotation, struct listing *listing)
{
	size_t kept = 0;
	vec_for_each(instruction, &listing->instructions)
		if (annotation_location_in(annotation, instruction->frame) != NONE)
			listing->instructions.at[kept++] = *instruction;
	listing->instructions.count = kept;
}

static uint32_t instruction_at(const struct listing *listing, size_t sorted_count, uint64_t offset)
{
	const struct annotated_instruction *all = listing->instructions.at;
	size_t count = count_up_to(all, sorted_count, sizeof *all, offset);
	return count && offset - all[count - 1].offset < all[count - 1].size ? count - 1 : NONE;
}

// Gives an aggregate of its own to each sampled place that no instruction covers. `hits` are in
// order.
static bool add_bare_places(struct lister *lister)
{
	struct annotation *annotation = lister->annotation;
	AUTO_FREE size_t *decoded = NEW_ARRAY(size_t, annotation->listings.count);
	if (!decoded)
		return false;
	for (size_t i = 0; i < annotation->listings.count; i++)
		decoded[i] = annotation->listings.at[i].instructions.count;
	vec_for_each(hit, &lister->hits) {
		struct listing *listing = &annotation->listings.at[hit->listing];
		struct annotated_instruction bare = { hit->offset, hit->offset, .size = 1,
						      .frame = hit->frame, .target = NONE };
		bool is_listed = listing->instructions.count > decoded[hit->listing] &&
				 vec_last(&listing->instructions)->offset == hit->offset;
		if (is_listed ||
		    instruction_at(listing, decoded[hit->listing], hit->offset) != NONE)
			continue;
		if (!module_address_of(listing->module, hit->offset, &bare.address))
			bare.address = hit->offset;
		if (!vec_push(&listing->instructions, bare))
			return false;
	}
	vec_for_each(listing, &annotation->listings)
		if (!vec_sort_by_key(&listing->instructions))
			return false;
	return true;
}

struct unspool_error *listings_build(struct annotation *annotation, const bool *sampled,
				     unsigned flags, struct listed_place *places)
{
	CLEANUP(lister_free) struct lister lister = { annotation, flags };
	struct profile *profile = annotation->profile;
	for (uint32_t i = 0; i < profile->stacks.frames.count; i++) {
		const struct stack_frame *frame = &profile->stacks.frames.at[i];
		if (!sampled[i])
			continue;
		struct hit hit = { frame->offset - (frame->flags & FRAME_RETURN), i,
				   listing_of(&lister, i) };
		TRY_ALLOC(hit.listing != NONE && vec_push(&lister.hits, hit));
	}
	vec_for_each(listing, &annotation->listings)
		TRY_ALLOC(list_symbol(&lister, listing));
	TRY_ALLOC(names_update(&profile->names, &profile->stacks, profile->modules,
			       annotation->read->pool));
	vec_for_each(listing, &annotation->listings)
		keep_own_instructions(annotation, listing);
	TRY_ALLOC(vec_sort_by_key(&lister.hits) && add_bare_places(&lister));
	vec_for_each(hit, &lister.hits) {
		const struct listing *listing = &annotation->listings.at[hit->listing];
		size_t count = vec_count_up_to(&listing->instructions, hit->offset);
		places[hit->frame] = (struct listed_place){ hit->listing, count - 1 };
	}
	return NULL;
}
