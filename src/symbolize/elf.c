// Names from a program or a library, and from its debug information.
#include "machine/module/held.h"
#include "symbolize/provider.h"
#include "unwind/rows.h"

// The lines and inlined calls of folded code are those of just one of its functions, so they go.
static void symbolize_code(struct binary *binary, uint64_t address, unsigned detail,
			   struct symbolized *symbolized)
{
	binary_symbolize(binary, address,
			 detail | (detail & DETAIL_INLINES ? DETAIL_DEFINITIONS : 0), symbolized);
	struct symbol *symbol = &symbolized->symbol;
	struct fde fde;
	if (symbol->name && binary_is_folded(binary, symbol, detail)) {
		symbol->flags |= SYMBOL_FOLDED;
		symbolized->frame_count = 0;
	} else if (!symbol->name && binary_find_fde(binary, address, &fde)) {
		*symbol = (struct symbol){ NULL, fde.start, fde.end, SYMBOL_NAMELESS };
	}
}

static void symbolize_in_binary(struct module *module, enum symbol_kind kind, uint64_t offset,
				struct symbolized *symbolized)
{
	uint64_t address;
	struct binary *binary = module_address_of(module, offset, &address);
	if (!binary)
		return;
	if (kind == SYMBOLS_OF_CODE)
		symbolize_code(binary, address, module->modules->detail, symbolized);
	else if (!binary_symbol_at(binary, kind, address, &symbolized->symbol))
		symbolized->symbol.name = NULL;
	symbolized->symbol.start += offset - address;
	symbolized->symbol.end += offset - address;
}

static void symbolize_called(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	struct site site = { .is_return = true };
	site.binary = module_address_of(module, offset, &site.pc);
	enum arch arch = site.binary ? binary_elf(site.binary)->arch : ARCH_UNKNOWN;
	site.cpu = site.binary ? cpu_of(arch) : NULL;
	site.is_thumb = arch == ARCH_ARM && arm_is_thumb(site.binary, site.pc - 1);
	uint64_t target;
	if (!site.cpu || call_before(&site, &target) != FLOW_CALL)
		return;
	binary_symbolize_callee(site.binary, site.pc, target, symbolized);
	symbolized->symbol.start += offset - site.pc;
	symbolized->symbol.end += offset - site.pc;
}

static void prepare(struct module *module)
{
	if (module_binary(module) && module->held)
		held_prepare(module);
	else if (module_binary(module))
		binary_prepare(module->binary, module->modules->detail);
}

static enum name_gap why_unnamed(struct module *module)
{
	enum find_result found = module_find_result(module);
	return found == FIND_OK	       ? GAP_NO_SYMBOLS
	       : found == FIND_CHANGED ? GAP_BINARY_CHANGED
				       : GAP_BINARY_MISSING;
}

const struct provider elf_provider = { symbolize_in_binary, prepare, why_unnamed,
				       symbolize_called };
