// What a module calls the thing at an offset.
#include <inttypes.h>

#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "machine/module/held.h"
#include "symbolize/packed_names.h"

static bool is_embedded_for(const struct embedded_symbols *file, const struct module *module)
{
	return same_string(file->path, module->path) && (!file->pid || file->pid == module->pid) &&
	       file->host_paths == module->identity.host_paths;
}

static const struct symbols *embedded_symbols(struct module *module)
{
	if (!once_begin(&module->embedded_once))
		return &module->embedded;
	vec_for_each(file, &module->kernel->origin->embedded) {
		if (!is_embedded_for(file, module))
			continue;
		module->trusts_embedded |= file->is_trusted;
		// The kernel's are by address, and its offsets may count from elsewhere.
		uint64_t base = module->kind == MODULE_KERNEL_IMAGE && module->reference
					? module->kernel->reference_address
					: 0;
		vec_for_each(embedded, &file->symbols) {
			uint64_t start = embedded->offset - base;
			symbols_add(&module->embedded,
				    (struct symbol){ embedded->name, start, start + embedded->size,
						     0 });
		}
	}
	symbols_finish(&module->embedded);
	once_end(&module->embedded_once);
	return &module->embedded;
}

void module_prepare(void *context)
{
	struct module *module = context;
	if (module->packed)
		return;
	if (module->kind == MODULE_ANONYMOUS)
		jit_prepare(module);
	else if (module_binary(module) && module->held)
		held_prepare(module);
	else if (module_binary(module))
		binary_prepare(module->binary, module->modules->detail);
	else if (module_is_linux_kernel(module))
		kernel_list_for(module);
}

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
	symbolize_in_binary(module, kind, offset, symbolized);
	if (kind == SYMBOLS_OF_CODE && module->binary && is_padding(symbolized)) {
		symbolize_in_binary(module, kind, offset + 1, symbolized);
		if (is_padding(symbolized) || symbolized->symbol.start != offset + 1)
			*symbolized = (struct symbolized){ .frames = symbolized->frames };
	}
	if (!symbolized->symbol.name &&
	    !kernel_find_symbol(module, kind, offset, &symbolized->symbol))
		symbolized->symbol.name = NULL;
}

static void symbolize_unmapped(const struct modules *modules, enum symbol_kind kind,
			       uint64_t address, struct symbolized *symbolized)
{
	uint64_t base;
	struct module *image = kernel_unmapped_image(modules, address, &base);
	if (!image)
		return;
	symbolize_in_kernel(image, kind, address - base, symbolized);
	symbolized->symbol.start += base;
	symbolized->symbol.end += base;
}

// A file with no build id to check it by may be another version, and the recorder saw the real one.
static void apply_embedded(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	struct symbol embedded, *found = &symbolized->symbol;
	if (!symbols_find(embedded_symbols(module), offset, &embedded))
		return;
	bool agrees =
		found->name && (same_string(found->name, embedded.name) ||
				(found->start == embedded.start && found->end == embedded.end));
	bool is_checked = module->identity.build_id.size;
	if ((found->name || symbolized->frame_count) &&
	    (agrees || is_checked || !module->trusts_embedded))
		return;
	*found = embedded;
	symbolized->frame_count = 0;
}

// A file that was stripped when it was packed is looked for again only if the user says where.
// Otherwise each machine's own build of it would get a warning.
static bool may_get_name(const struct module *module, const struct symbolized *symbolized)
{
	const struct unspool_open_opts *options = module->modules->options;
	return !symbolized->symbol.name && !symbolized->frame_count &&
	       module->kind == MODULE_FILE && module->identity.build_id.size && options->search &&
	       options->search[0];
}

void module_symbolize(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized)
{
	if (module->packed &&
	    packed_symbolize(module->packed, kind, offset, module->modules->detail, symbolized) &&
	    !may_get_name(module, symbolized))
		return;
	symbolized->symbol = (struct symbol){ 0 };
	symbolized->frame_count = 0;
	switch (module->kind) {
	case MODULE_MARKER:
		return;
	case MODULE_UNKNOWN:
		if (module->is_kernel)
			symbolize_unmapped(module->modules, kind, offset, symbolized);
		return;
	case MODULE_KERNEL_SYMBOL:
		symbolized->symbol = (struct symbol){ .name = module->path, .end = UINT64_MAX };
		return;
	case MODULE_KERNEL_IMAGE:
	case MODULE_KERNEL_MODULE:
		symbolize_in_kernel(module, kind, offset, symbolized);
		break;
	case MODULE_ANONYMOUS:
		if (kind == SYMBOLS_OF_CODE)
			jit_symbolize(module, offset, symbolized);
		break;
	default:
		symbolize_in_binary(module, kind, offset, symbolized);
	}
	if (kind == SYMBOLS_OF_CODE && module->kernel->origin->embedded.count)
		apply_embedded(module, offset, symbolized);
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

enum name_gap module_why_unnamed(struct module *module)
{
	if (module->is_kernel && module->kind != MODULE_FILE && module->packed)
		return same_string(module->packed->outcome, PACKED_HIDDEN) ? GAP_KERNEL_HIDDEN
									   : GAP_NO_KERNEL_SYMBOLS;
	// With no map of the image, even its own addresses are in none.
	if (module->is_kernel && module->kind == MODULE_UNKNOWN)
		return kernel_any_is_hidden(module->modules) ? GAP_KERNEL_HIDDEN
							     : GAP_NO_KERNEL_SYMBOLS;
	if (module->is_kernel && module->kind != MODULE_FILE) {
		bool is_hidden = module->kernel->running.is_hidden ||
				 (module->kind == MODULE_KERNEL_IMAGE && !module->reference);
		return is_hidden ? GAP_KERNEL_HIDDEN : GAP_NO_KERNEL_SYMBOLS;
	}
	if (module->kind == MODULE_UNKNOWN)
		return GAP_NO_MAP;
	if (module->kind == MODULE_ANONYMOUS)
		return GAP_JIT_WITHOUT_MAP;
	enum find_result found = module_find_result(module);
	return found == FIND_OK	       ? GAP_NO_SYMBOLS
	       : found == FIND_CHANGED ? GAP_BINARY_CHANGED
				       : GAP_BINARY_MISSING;
}
