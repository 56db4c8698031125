// Where the bytes of traced code come from, and which function they are part of.
#include "base/limits.h"
#include "pt/budget.h"
#include "pt/decode/code.h"
#include "symbolize/symbolize.h"

#define PAGE_BYTES 4096

// What the addresses of a file have to be moved by for it to start at 0.
static uint64_t lowest_page(const struct elf *elf)
{
	uint64_t lowest = UINT64_MAX;
	vec_for_each(segment, &elf->segments)
		if (segment->type == PT_LOAD)
			lowest = MIN(lowest, segment->address);
	return lowest & -(uint64_t)PAGE_BYTES;
}

// Narrows a module that a load log describes to the segment that has `address`.
static void place_by_bias(struct region *region, uint64_t address)
{
	struct binary *binary = module_binary(region->module);
	const struct elf *elf = binary ? binary_elf(binary) : NULL;
	region->has_offsets = false;
	if (!elf || finder_is_debug_only(elf))
		return;
	uint64_t to_elf = elf->type == ET_DYN ? region->to_offset + lowest_page(elf) : 0;
	vec_for_each(segment, &elf->segments) {
		uint64_t into = address + to_elf - segment->address;
		if (segment->type != PT_LOAD || into >= segment->file_size)
			continue;
		region->start = MAX(region->start, address - into);
		region->end = MIN(region->end, saturating_add(address, segment->file_size - into));
		region->to_offset = segment->offset + into - address;
		region->has_offsets = true;
		return;
	}
}

struct region code_region_at(const struct code *code, const struct code_view *view,
			     uint64_t address)
{
	const struct program *program = view->program;
	const struct mapping *mapping = program_find(program, view->version, address);
	if (!mapping) {
		program = code->sideband->everywhere;
		mapping = program_find(program, view->everywhere_version, address);
		// Where the kernel's addresses were hidden, its map covers everything.
		if (!mapping ||
		    (mapping->module->kind != MODULE_FILE && !is_kernel_address(address)))
			return (struct region){ 0 };
	}
	struct region region = { mapping->module, mapping->start, mapping->end,
				 mapping->offset - mapping->start, true };
	if (program->maps_by_bias)
		place_by_bias(&region, address);
	return region;
}

static struct bytes stored_bytes(const struct code *code, const struct region *region,
				 uint64_t address)
{
	uint64_t offset = address + region->to_offset, elf_address;
	vec_for_each(image, &code->images)
		if (image->module == region->module)
			return bytes_from(image->file, offset);
	// The kernel rewrites its code as it boots, so a copy of its memory is the better source.
	if (region->module->is_kernel && code->kcore) {
		struct bytes bytes = elf_bytes_at(code->kcore, address);
		if (bytes.size)
			return bytes;
	}
	struct binary *binary = module_address_of(region->module, offset, &elf_address);
	if (!binary || finder_is_debug_only(binary_elf(binary)) ||
	    binary_elf(binary)->type == ET_REL)
		return (struct bytes){ 0 };
	return elf_bytes_at(binary_elf(binary), elf_address);
}

size_t code_read(struct code *code, const struct region *region, uint32_t generation,
		 uint64_t address, uint8_t *buffer, size_t size)
{
	struct bytes bytes = stored_bytes(code, region, address);
	size = MIN(size, region->end - address);
	size_t stored = MIN(size, bytes.size);
	if (stored)
		memcpy(buffer, bytes.at, stored);
	if (!code->sideband->patches.count || !is_kernel_address(address))
		return stored;
	for (size_t i = 0; i < size; i++) {
		if (i < stored) // Few bytes are patched, so go straight to the next one.
			i += MIN(sideband_next_patched(code->sideband, address + i) - (address + i),
				 stored - i);
		if (i == size)
			break;
		code->work += COST_OF_PATCHED_BYTE;
		int byte = sideband_patched_byte(code->sideband, generation, address + i);
		if (byte >= 0)
			buffer[i] = byte;
		else if (i >= stored)
			return i;
	}
	return size;
}

// Fills in the place's symbol. A program's debug information is left unread.
static bool find_symbol(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	uint64_t address;
	struct symbol *symbol = &symbolized->symbol;
	struct binary *binary =
		module->is_kernel ? NULL : module_address_of(module, offset, &address);
	if (!binary) {
		module_symbolize(module, SYMBOLS_OF_CODE, offset, symbolized);
		return symbol->name;
	}
	if (!binary_symbol_at(binary, SYMBOLS_OF_CODE, address, symbol))
		return false;
	binary_symbolize(binary, address, 0, symbolized);
	drop_unreached_symbol(binary, address, symbol);
	symbol->start += offset - address;
	symbol->end += offset - address;
	return symbol->name;
}

// A stripped file still says where its functions are, for the sake of exceptions.
static bool find_unwind_entry(struct module *module, uint64_t offset, struct symbol *symbol)
{
	uint64_t address;
	struct fde fde;
	struct binary *binary = module_address_of(module, offset, &address);
	if (!binary || !binary_find_fde(binary, address, &fde))
		return false;
	*symbol = (struct symbol){ NULL, fde.start + offset - address, fde.end + offset - address };
	return true;
}

struct routine code_symbolize_routine(struct module *module, uint64_t offset)
{
	struct source_frame frames[LIMIT_INLINE_DEPTH];
	struct symbolized symbolized = { .frames = frames };
	if (!find_symbol(module, offset, &symbolized) &&
	    !find_unwind_entry(module, offset, &symbolized.symbol))
		return (struct routine){ module };
	struct symbol symbol = symbolized.symbol;
	struct routine routine = { module, symbol.start, symbol.end, symbol.name,
				   .has_plain_name = symbolized.has_plain_names };
	const char *cold =
		symbol.name && !symbolized.has_plain_names ? strstr(symbol.name, ".cold") : NULL;
	routine.is_cold_part = cold;
	if (symbol.name)
		routine.stem_length = cold ? (size_t)(cold - symbol.name) : strlen(symbol.name);
	return routine;
}

bool code_is_entry_point(struct module *module, uint64_t offset)
{
	uint64_t address;
	struct binary *binary =
		module->is_kernel ? NULL : module_address_of(module, offset, &address);
	// A library that cannot be run may have its first function there.
	const struct elf *elf = binary ? binary_elf(binary) : NULL;
	return elf && address == elf->entry &&
	       (elf->type == ET_EXEC || elf_find_segment(elf, PT_INTERP) ||
		starts_with(base_name(module->path), "ld"));
}
