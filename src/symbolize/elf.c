// Names from a program or a library, and from its debug information.
#include "machine/module/held.h"
#include "symbolize/provider.h"

// The lines and inlined calls of folded code are those of just one of its functions, so they go.
static void symbolize_code(struct binary *binary, uint64_t address, unsigned detail,
			   struct symbolized *symbolized)
{
	binary_symbolize(binary, address,
			 detail | (detail & DETAIL_INLINES ? DETAIL_DEFINITIONS : 0), symbolized);
	struct symbol *symbol = &symbolized->symbol;
	struct fde fde;
	if (symbol->flags & SYMBOL_SHARED && symbol->name && binary_is_folded(binary, symbol)) {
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

const struct provider elf_provider = { symbolize_in_binary, prepare, why_unnamed };
