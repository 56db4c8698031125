#include "binary/name_index.h"

#include "base/limits.h"

void name_index_add(struct name_index *index, const struct symbol *symbol)
{
	if (symbol->name)
		(void)vec_push(&index->symbols, *symbol);
}

void name_index_add_all(struct name_index *index, const struct symbols *symbols)
{
	vec_for_each(range, &symbols->ranges) {
		struct symbol symbol = symbols_at(symbols, range);
		name_index_add(index, &symbol);
	}
}

// NULL if memory ran out.
static const char *spell(const struct symbol *symbol, enum demangle_style style, struct text *text)
{
	text->size = 0;
	demangle(symbol->name, style, text);
	return text_string(text);
}

// The spellings are not kept: demangled, they can take far more room than the file does.
static uint32_t *find_best(struct name_index *index, enum demangle_style style, const char *name,
			   uint64_t hash)
{
	struct spelled_names *names = &index->by_style[style];
	CLEANUP(text_free) struct text text = { 0 };
	table_for_each_match(entry, &names->table, hash)
		if (same_string(spell(&index->symbols.at[names->best.at[entry]], style, &text),
				name))
			return &names->best.at[entry];
	return NULL;
}

static void build(struct name_index *index, enum demangle_style style)
{
	struct spelled_names *names = &index->by_style[style];
	CLEANUP(text_free) struct text text = { 0 };
	uint64_t used = 0;
	for (uint32_t i = 0; i < index->symbols.count; i++) {
		const struct symbol *symbol = &index->symbols.at[i];
		text.size = 0;
		used += demangle(symbol->name, style, &text) ? text.size : LIMIT_NAME_LENGTH;
		used += strlen(symbol->name);
		if (used > index->room)
			index->is_partial = true;
		const char *name = text_string(&text);
		if (!name || used > index->room)
			return;
		uint64_t hash = hash_string(name);
		uint32_t *best = find_best(index, style, name, hash);
		if (best && symbol_compare_aliases(symbol, &index->symbols.at[*best]) < 0)
			*best = i;
		else if (!best && table_push(&names->table, hash, &names->best, i) == NONE)
			return;
	}
}

bool name_index_find(struct name_index *index, const char *name, struct symbol *found)
{
	const enum demangle_style styles[] = { DEMANGLE_NOT, DEMANGLE_SHORT, DEMANGLE_FULL };
	for (size_t i = 0; i < ARRAY_SIZE(styles); i++) {
		if (once_begin(&index->by_style[styles[i]].once)) {
			build(index, styles[i]);
			once_end(&index->by_style[styles[i]].once);
		}
		const uint32_t *best = find_best(index, styles[i], name, hash_string(name));
		if (best) {
			*found = index->symbols.at[*best];
			return true;
		}
	}
	return false;
}

void name_index_free(struct name_index *index)
{
	for (size_t i = 0; i < ARRAY_SIZE(index->by_style); i++) {
		table_free(&index->by_style[i].table);
		vec_free(&index->by_style[i].best);
	}
	vec_free(&index->symbols);
}
