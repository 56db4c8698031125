#include "symbolize/symbolize.h"

#include "machine/module/held.h"
#include "symbolize/provider.h"
#include "unwind/rows.h"

static bool symbol_reaches(struct binary *binary, uint64_t start, uint64_t address)
{
	const struct elf *elf = binary_elf(binary);
	struct site site = { cpu_of(elf->arch), binary, address };
	struct fde fde;
	if (address == start || !site.cpu || elf_find_section(elf, ".symtab") ||
	    binary_debug_elf(binary) || binary_is_in_plt(binary, address) ||
	    binary_find_fde(binary, address, &fde))
		return true;
	site.is_thumb = elf->arch == ARCH_ARM && arm_is_thumb(binary, start);
	return code_runs_into(&site, start);
}

void drop_unreached_symbol(struct binary *binary, uint64_t address, struct symbol *symbol)
{
	if (unlikely(symbol->flags & SYMBOL_UNSIZED) && symbol->name &&
	    !symbol_reaches(binary, symbol->start, address))
		*symbol = (struct symbol){ 0 };
}

static void symbolize_offset(struct module *module, enum symbol_kind kind, uint64_t offset,
			     struct symbolized *symbolized)
{
	module_symbolize(module, kind, offset, symbolized);
	struct symbol *symbol = &symbolized->symbol;
	if (likely(!(symbol->flags & SYMBOL_UNSIZED)) || kind != SYMBOLS_OF_CODE ||
	    module->kind != MODULE_FILE)
		return;
	uint64_t address;
	struct binary *binary = module_address_of(module, offset, &address);
	if (binary && !symbol_reaches(binary, symbol->start + address - offset, address))
		*symbol = (struct symbol){ 0 };
}

// A name table has this settled, and its binaries are not looked for.
static bool is_synthetic_return_at(struct module *module, uint64_t offset)
{
	if (module->table || (module->kind != MODULE_FILE && module->kind != MODULE_VDSO))
		return false;
	struct site site = { .is_return = true };
	site.binary = module_address_of(module, offset, &site.pc);
	site.cpu = site.binary ? cpu_of(binary_elf(site.binary)->arch) : NULL;
	return site.cpu && is_synthetic_return_site(&site);
}

static void look_up_frame(struct module *module, uint64_t offset, unsigned flags,
			  struct symbolized *symbolized)
{
	if (flags & FRAME_CALLEE)
		return module_symbolize_callee(module, offset, symbolized);
	bool is_return = flags & FRAME_RETURN;
	symbolize_offset(module, flags & FRAME_DATA ? SYMBOLS_OF_DATA : SYMBOLS_OF_CODE,
			 offset - is_return, symbolized);
	// A recorded chain does not tell that no call comes before a signal handler's return
	// address.
	if (unlikely(!symbolized->symbol.name && !symbolized->frame_count) && is_return &&
	    is_synthetic_return_at(module, offset))
		symbolize_offset(module, SYMBOLS_OF_CODE, offset, symbolized);
}

void symbolize_frame(struct module *module, uint64_t offset, unsigned flags,
		     struct symbolized *symbolized)
{
	// A held module's answers are stored, and its binary comes and goes.
	*symbolized = (struct symbolized){ .frames = symbolized->frames,
					   .memo = module->held ? NULL : symbolized->memo };
	if (unlikely(module->is_refuted))
		return;
	if (flags & FRAME_SYMBOLIC)
		table_symbolize_key(module, offset, flags, symbolized);
	else if (unlikely(module->held))
		held_symbolize(module, offset, flags, symbolized, look_up_frame);
	else
		look_up_frame(module, offset, flags, symbolized);
}

void symbolize_callee(struct module *module, uint64_t offset, unsigned flags,
		      struct symbolized *symbolized)
{
	if (flags == FRAME_RETURN && module->kind == MODULE_FILE)
		symbolize_frame(module, offset, flags | FRAME_CALLEE, symbolized);
	else
		*symbolized = (struct symbolized){ .frames = symbolized->frames };
}

void symbolized_reduce(struct symbolized *symbolized, unsigned detail)
{
	struct source_frame *frames = symbolized->frames;
	if (!(detail & DETAIL_INLINES) && symbolized->frame_count > 1) {
		frames[0].name = frames[symbolized->frame_count - 1].name;
		frames[0].linkage_name = frames[symbolized->frame_count - 1].linkage_name;
		frames[0].definition = frames[symbolized->frame_count - 1].definition;
		symbolized->frame_count = 1;
	}
	if (!(detail & DETAIL_INLINES) && symbolized->frame_count && !symbolized->is_symbolic)
		frames[0].definition = (struct definition){ 0 };
	for (size_t i = 0; !(detail & DETAIL_LINES) && i < symbolized->frame_count; i++) {
		frames[i].file = NULL;
		frames[i].line = frames[i].column = frames[i].discriminator = 0;
	}
}
