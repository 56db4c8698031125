#include "symbolize/packed_names.h"

// Stored files have these words, so they never change.
static const char *const kind_words[] = {
	[MODULE_UNKNOWN] = "unknown",
	[MODULE_FILE] = "file",
	[MODULE_VDSO] = "vdso",
	[MODULE_ANONYMOUS] = "anonymous",
	[MODULE_KERNEL_IMAGE] = "kernel_image",
	[MODULE_KERNEL_MODULE] = "kernel_module",
	[MODULE_KERNEL_SYMBOL] = "kernel_symbol",
};

static const char *const outcome_words[] = {
	[FIND_OK] = "found",
	[FIND_MISSING] = "missing",
	[FIND_CHANGED] = "changed",
};

static unsigned index_of(const char *word, const char *const *words, size_t count,
			 unsigned otherwise)
{
	for (unsigned i = 0; word && i < count; i++)
		if (same_string(word, words[i]))
			return i;
	return otherwise;
}

const char *packed_kind_word(enum module_kind kind)
{
	return kind_words[kind < ARRAY_SIZE(kind_words) ? kind : MODULE_ANONYMOUS];
}

const char *packed_outcome_word(enum find_result found)
{
	return outcome_words[found < ARRAY_SIZE(outcome_words) ? found : FIND_MISSING];
}

uint32_t packed_add_module(struct modules *modules, struct kernel *kernel,
			   const struct packed_module *packed)
{
	enum module_kind kind =
		index_of(packed->kind, kind_words, ARRAY_SIZE(kind_words), MODULE_UNKNOWN);
	// A kernel's addresses may have names even where they had no map.
	if (kind == MODULE_UNKNOWN && !packed->is_kernel)
		return MODULE_ID_UNKNOWN;
	struct module *module = ARENA_NEW(&modules->strings.arena, struct module);
	const char *path = strings_intern(&modules->strings, packed->path);
	if (!module || !path || !vec_push(&modules->all, module))
		return NONE;
	*module = (struct module){
		.id = modules->all.count - 1,
		.kind = kind,
		.is_kernel = packed->is_kernel,
		.path = path,
		.label = packed->label,
		.identity.build_id = packed->build_id,
		.pid = packed->pid,
		.reference = packed->reference,
		.load_address = packed->load_address,
		.kernel = kernel,
		.modules = modules,
		.packed = packed,
	};
	return module->id;
}

enum find_result packed_outcome(const struct packed_module *packed, enum find_result otherwise)
{
	return index_of(packed->outcome, outcome_words, ARRAY_SIZE(outcome_words), otherwise);
}

bool packed_awaits_file(const struct packed_module *packed)
{
	return packed->build_id.size && packed_outcome(packed, FIND_OK) != FIND_OK;
}

bool packed_address_of(const struct packed_module *packed, uint64_t offset, uint64_t *address)
{
	for (uint32_t i = 0; i < packed->segment_count; i++) {
		struct packed_segment segment =
			packed->contents->segments.at[packed->first_segment + i];
		*address = offset - segment.offset + segment.address;
		if (offset - segment.offset < segment.size)
			return true;
	}
	return false;
}

// The file has every detail. Leave out what the binary would not have been asked for.
static void add_sources(const struct packed_source *sources, size_t count, unsigned detail,
			struct symbolized *symbolized)
{
	bool has_lines = detail & DETAIL_LINES, has_inlines = detail & DETAIL_INLINES;
	symbolized->frame_count = has_inlines ? count : MIN(count, 1);
	for (size_t i = 0; i < symbolized->frame_count; i++) {
		const struct packed_source *function = &sources[has_inlines ? i : count - 1];
		symbolized->frames[i] = (struct source_frame){
			.name = function->name,
			.linkage_name = function->linkage_name,
			.file = has_lines ? sources[i].file : NULL,
			.line = has_lines ? sources[i].line : 0,
		};
	}
}

bool packed_symbolize(const struct packed_module *packed, enum symbol_kind kind, uint64_t offset,
		      unsigned detail, struct symbolized *symbolized)
{
	const struct packed_contents *contents = packed->contents;
	const struct packed_frame *frame = packed_find_described(
		contents, packed - contents->modules.at, offset, kind == SYMBOLS_OF_DATA);
	if (!frame || (!frame->symbol && !frame->source_count && packed_awaits_file(packed)))
		return false;
	symbolized->symbol =
		(struct symbol){ frame->symbol, frame->symbol_start, frame->symbol_end, 0 };
	symbolized->has_plain_names = frame->has_plain_names;
	symbolized->frame_count = 0;
	if (frame->source_count)
		add_sources(&contents->sources.at[frame->first_source], frame->source_count, detail,
			    symbolized);
	return true;
}
