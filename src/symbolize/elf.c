// Names from a program or a library, and from its debug information.
#include "machine/module/held.h"
#include "symbolize/provider.h"

static void symbolize_in_binary(struct module *module, enum symbol_kind kind, uint64_t offset,
				struct symbolized *symbolized)
{
	uint64_t address;
	struct binary *binary = module_address_of(module, offset, &address);
	if (!binary)
		return;
	if (kind == SYMBOLS_OF_CODE)
		binary_symbolize(binary, address, module->modules->detail, symbolized);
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
