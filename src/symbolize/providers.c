// Which provider a module has.
#include <inttypes.h>

#include "symbolize/provider.h"

const struct provider *native_provider(const struct module *module)
{
	static const struct provider *const providers[] = {
		[MODULE_MARKER] = &unmapped_provider,
		[MODULE_UNKNOWN] = &unmapped_provider,
		[MODULE_FILE] = &elf_provider,
		[MODULE_VDSO] = &elf_provider,
		[MODULE_ANONYMOUS] = &jit_provider,
		[MODULE_KERNEL_IMAGE] = &kernel_provider,
		[MODULE_KERNEL_MODULE] = &kernel_provider,
		[MODULE_KERNEL_SYMBOL] = &kernel_provider,
	};
	return providers[module->kind];
}

static const struct provider *provider_of(const struct module *module)
{
	return module->table ? &table_provider : native_provider(module);
}

void module_prepare(void *module)
{
	const struct provider *provider = provider_of(module);
	if (provider->prepare)
		provider->prepare(module);
}

void module_symbolize(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized)
{
	*symbolized = (struct symbolized){ .frames = symbolized->frames, .memo = symbolized->memo };
	provider_of(module)->symbolize(module, kind, offset, symbolized);
	if (kind == SYMBOLS_OF_CODE)
		apply_embedded(module, offset, symbolized);
}

void module_symbolize_callee(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	const struct provider *provider = provider_of(module);
	if (provider->symbolize_callee)
		provider->symbolize_callee(module, offset, symbolized);
}

enum name_gap module_why_unnamed(struct module *module)
{
	return provider_of(module)->why_unnamed(module);
}

void module_demangle(const struct module *module, const char *name, enum demangle_style style,
		     struct text *out)
{
	char map[32];
	bool is_from_map = module->jit && !module->dump;
	if (is_from_map)
		snprintf(map, sizeof map, "perf-%" PRId32 ".map", module->pid);
	finder_demangle(module->modules->finder, is_from_map ? map : module->path, name, style,
			out);
}
