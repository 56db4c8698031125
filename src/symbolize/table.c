// Names that came with the input. Where its table says nothing, the module's own file is asked.
#include "symbolize/provider.h"

// Other tools' profiles and the runtimes define a function in the file that its frame is in.
static void define_by_files(struct symbolized *symbolized)
{
	for (size_t i = 0; i < symbolized->frame_count; i++) {
		struct source_frame *frame = &symbolized->frames[i];
		if (!frame->definition.file && frame->file && *frame->file)
			frame->definition.file = frame->file;
		symbolized->symbol.file = frame->definition.file;
	}
}

bool table_symbolize_key(const struct module *module, uint64_t offset, unsigned flags,
			 struct symbolized *symbolized)
{
	struct table_entry entry;
	if (!module->table || !name_table_find(module->table, offset, flags, &entry))
		return false;
	unsigned symbol_flags = (entry.is_local ? SYMBOL_LOCAL : 0) |
				(entry.is_folded ? SYMBOL_FOLDED : 0) |
				(entry.is_nameless ? SYMBOL_NAMELESS : 0);
	symbolized->symbol = (struct symbol){ entry.symbol, entry.symbol_start, entry.symbol_end,
					      symbol_flags, entry.symbol_file };
	symbolized->has_plain_names = entry.has_plain_names;
	symbolized->is_symbolic = flags & FRAME_SYMBOLIC;
	symbolized->decoded_name = entry.decoded_name;
	symbolized->frame_count = entry.frame_count;
	for (size_t i = 0; i < entry.frame_count; i++)
		symbolized->frames[i] = entry.frames[i];
	if (!entry.is_from_binary)
		define_by_files(symbolized);
	symbolized_reduce(symbolized, module->modules->detail);
	return true;
}

// A file that was stripped where the table was made is looked for again only if the user says
// where, so that reading a packed file otherwise opens no binaries.
static bool may_get_name(const struct module *module)
{
	const struct unspool_open_opts *options = module->modules->options;
	bool has_places = (options->search && options->search[0]) || options->sysroot ||
			  finder_can_download(module->modules->finder);
	return module->jit || table_module_awaits_file(module->table) ||
	       (module->kind == MODULE_FILE && module->identity.build_id.size && has_places);
}

static void symbolize(struct module *module, enum symbol_kind kind, uint64_t offset,
		      struct symbolized *symbolized)
{
	if (table_symbolize_key(module, offset, kind == SYMBOLS_OF_DATA ? FRAME_DATA : 0,
				symbolized) &&
	    (symbolized->symbol.name || symbolized->frame_count || !may_get_name(module)))
		return;
	struct symbol stored = symbolized->symbol;
	*symbolized = (struct symbolized){ .frames = symbolized->frames };
	native_provider(module)->symbolize(module, kind, offset, symbolized);
	if (!symbolized->symbol.name && stored.flags & SYMBOL_NAMELESS)
		symbolized->symbol = stored;
}

static void symbolize_called(struct module *module, uint64_t offset, struct symbolized *symbolized)
{
	struct table_entry caller;
	if (table_symbolize_key(module, offset - 1, FRAME_CALLEE, symbolized) ||
	    (name_table_find(module->table, offset - 1, 0, &caller) &&
	     (caller.symbol || caller.frame_count || !may_get_name(module))))
		return;
	if (native_provider(module)->symbolize_callee)
		native_provider(module)->symbolize_callee(module, offset, symbolized);
}

static enum name_gap why_unnamed(struct module *module)
{
	if (!module->is_kernel || module->kind == MODULE_FILE)
		return native_provider(module)->why_unnamed(module);
	return module->table->outcome == OUTCOME_HIDDEN ? GAP_KERNEL_HIDDEN : GAP_NO_KERNEL_SYMBOLS;
}

const struct provider table_provider = { symbolize, NULL, why_unnamed, symbolize_called };
