// The symbols that a recording embeds for a file, as Sysprof's and simpleperf's do.
#include "machine/kernel/kernel.h"
#include "symbolize/provider.h"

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

// A file with no build id to check it by may be another version, and the recorder saw the real one.
void apply_embedded(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	struct symbol embedded, *found = &symbolized->symbol;
	if (!module->kernel || !module->kernel->origin->embedded.count ||
	    !symbols_find(embedded_symbols(module), offset, &embedded))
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
