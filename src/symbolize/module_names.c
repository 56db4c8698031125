// What a module calls the thing at an offset.
#include <inttypes.h>

#include "machine/jit/jit.h"
#include "machine/kernel/kernel.h"
#include "machine/module/held.h"
#include "symbolize/packed_names.h"

static bool is_carried_for(const struct carried_symbols *file, const struct module *module)
{
	return same_string(file->path, module->path) && (!file->pid || file->pid == module->pid) &&
	       file->host_paths == module->identity.host_paths;
}

static const struct symbols *carried_symbols(struct module *module)
{
	if (!once_begin(&module->carried_once))
		return &module->carried;
	vec_for_each(file, &module->kernel->origin->carried) {
		if (!is_carried_for(file, module))
			continue;
		module->trusts_carried |= file->is_trusted;
		// The kernel's are by address, and its offsets may count from elsewhere.
		uint64_t base = module->kind == MODULE_KERNEL_IMAGE && module->reference
					? module->kernel->reference_address
					: 0;
		vec_for_each(carried, &file->symbols) {
			uint64_t start = carried->offset - base;
			symbols_add(&module->carried, (struct symbol){ carried->name, start,
								       start + carried->size, 0 });
		}
	}
	symbols_finish(&module->carried);
	once_end(&module->carried_once);
	return &module->carried;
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

static void describe_in_binary(struct module *module, enum symbol_kind kind, uint64_t offset,
			       struct place *place)
{
	uint64_t address;
	struct binary *binary = module_address_of(module, offset, &address);
	if (!binary)
		return;
	if (kind == SYMBOLS_OF_CODE)
		binary_describe(binary, address, module->modules->detail, place);
	else if (!binary_symbol_at(binary, kind, address, &place->symbol))
		place->symbol.name = NULL;
	place->symbol.start += offset - address;
	place->symbol.end += offset - address;
}

static bool is_padding(const struct place *place)
{
	return !place->symbol.name || starts_with(place->symbol.name, KERNEL_PADDING_PREFIX);
}

// A kernel's chain does not mark where an interrupt came, so we take that for a return address and
// look just before it. If it was a function's first instruction, that is the padding before it.
static void describe_in_kernel(struct module *module, enum symbol_kind kind, uint64_t offset,
			       struct place *place)
{
	describe_in_binary(module, kind, offset, place);
	if (kind == SYMBOLS_OF_CODE && module->binary && is_padding(place)) {
		describe_in_binary(module, kind, offset + 1, place);
		if (is_padding(place) || place->symbol.start != offset + 1)
			*place = (struct place){ .frames = place->frames };
	}
	if (!place->symbol.name && !kernel_find_symbol(module, kind, offset, &place->symbol))
		place->symbol.name = NULL;
}

static void describe_unmapped(const struct modules *modules, enum symbol_kind kind,
			      uint64_t address, struct place *place)
{
	uint64_t base;
	struct module *image = kernel_unmapped_image(modules, address, &base);
	if (!image)
		return;
	describe_in_kernel(image, kind, address - base, place);
	place->symbol.start += base;
	place->symbol.end += base;
}

// A file with no build id to check it by may be another version, and the recorder saw the real one.
static void apply_carried(struct module *module, uint64_t offset, struct place *place)
{
	struct symbol carried, *found = &place->symbol;
	if (!symbols_find(carried_symbols(module), offset, &carried))
		return;
	bool agrees = found->name && (same_string(found->name, carried.name) ||
				      (found->start == carried.start && found->end == carried.end));
	bool is_checked = module->identity.build_id.size;
	if ((found->name || place->frame_count) &&
	    (agrees || is_checked || !module->trusts_carried))
		return;
	*found = carried;
	place->frame_count = 0;
}

// A file that was stripped when it was packed is looked for again only if the user says where.
// Otherwise each machine's own build of it would get a warning.
static bool may_get_name(const struct module *module, const struct place *place)
{
	const struct unspool_open_opts *options = module->modules->options;
	return !place->symbol.name && !place->frame_count && module->kind == MODULE_FILE &&
	       module->identity.build_id.size && options->search && options->search[0];
}

void module_describe(struct module *module, enum symbol_kind kind, uint64_t offset,
		     struct place *place)
{
	if (module->packed &&
	    packed_describe(module->packed, kind, offset, module->modules->detail, place) &&
	    !may_get_name(module, place))
		return;
	place->symbol = (struct symbol){ 0 };
	place->frame_count = 0;
	switch (module->kind) {
	case MODULE_MARKER:
		return;
	case MODULE_UNKNOWN:
		if (module->is_kernel)
			describe_unmapped(module->modules, kind, offset, place);
		return;
	case MODULE_KERNEL_SYMBOL:
		place->symbol = (struct symbol){ .name = module->path, .end = UINT64_MAX };
		return;
	case MODULE_KERNEL_IMAGE:
	case MODULE_KERNEL_MODULE:
		describe_in_kernel(module, kind, offset, place);
		break;
	case MODULE_ANONYMOUS:
		if (kind == SYMBOLS_OF_CODE)
			jit_describe(module, offset, place);
		break;
	default:
		describe_in_binary(module, kind, offset, place);
	}
	if (kind == SYMBOLS_OF_CODE && module->kernel->origin->carried.count)
		apply_carried(module, offset, place);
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
