// Names in a Linux kernel, from its ELF files or else from a list of its symbols.
#include "machine/kernel/kernel.h"

#include "symbolize/provider.h"

static bool is_padding(const struct symbolized *symbolized)
{
	return !symbolized->symbol.name ||
	       starts_with(symbolized->symbol.name, KERNEL_PADDING_PREFIX);
}

// A kernel's chain does not mark where an interrupt came, so we take that for a return address and
// look just before it. If it was a function's first instruction, that is the padding before it.
static void symbolize_in_kernel(struct module *module, enum symbol_kind kind, uint64_t offset,
				struct symbolized *symbolized)
{
	if (module->kind == MODULE_KERNEL_SYMBOL) {
		symbolized->symbol = (struct symbol){ .name = module->path, .end = UINT64_MAX };
		return;
	}
	elf_provider.symbolize(module, kind, offset, symbolized);
	if (kind == SYMBOLS_OF_CODE && module->binary && is_padding(symbolized)) {
		elf_provider.symbolize(module, kind, offset + 1, symbolized);
		if (is_padding(symbolized) || symbolized->symbol.start != offset + 1)
			*symbolized = (struct symbolized){ .frames = symbolized->frames };
	}
	if (!symbolized->symbol.name &&
	    !kernel_find_symbol(module, kind, offset, &symbolized->symbol))
		symbolized->symbol.name = NULL;
}

static void symbolize_unmapped(struct module *module, enum symbol_kind kind, uint64_t address,
			       struct symbolized *symbolized)
{
	uint64_t base;
	struct module *image =
		module->is_kernel ? kernel_unmapped_image(module->modules, address, &base) : NULL;
	if (!image)
		return;
	symbolize_in_kernel(image, kind, address - base, symbolized);
	symbolized->symbol.start += base;
	symbolized->symbol.end += base;
}

static void prepare(struct module *module)
{
	if (module_binary(module))
		binary_prepare(module->binary, module->modules->detail);
	else if (module_is_linux_kernel(module))
		kernel_list_for(module);
}

static enum name_gap why_unnamed(struct module *module)
{
	bool is_hidden = module->kernel->running.is_hidden ||
			 (module->kind == MODULE_KERNEL_IMAGE && !module->reference);
	return is_hidden ? GAP_KERNEL_HIDDEN : GAP_NO_KERNEL_SYMBOLS;
}

// With no map of the kernel's image, even its own addresses are in none.
static enum name_gap why_unmapped(struct module *module)
{
	if (!module->is_kernel)
		return GAP_NO_MAP;
	return kernel_any_is_hidden(module->modules) ? GAP_KERNEL_HIDDEN : GAP_NO_KERNEL_SYMBOLS;
}

const struct provider kernel_provider = { symbolize_in_kernel, prepare, why_unnamed };
const struct provider unmapped_provider = { symbolize_unmapped, NULL, why_unmapped };
