// Names for generated code, from the files that its runtime wrote.
#include "machine/jit/jit.h"

#include "symbolize/provider.h"

static void symbolize(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized)
{
	if (kind == SYMBOLS_OF_CODE)
		jit_symbolize(module, offset, symbolized);
}

static enum name_gap why_unnamed(struct module *module)
{
	(void)module;
	return GAP_JIT_WITHOUT_MAP;
}

const struct provider jit_provider = { symbolize, jit_prepare, why_unnamed };
