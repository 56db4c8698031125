// Symbols by name. Set `room` and add them all, then look up from any thread. A zeroed index is
// empty.
#pragma once

#include "base/once.h"
#include "base/table.h"
#include "binary/demangle.h"
#include "binary/symbols.h"

struct name_index {
	VEC(struct symbol) symbols;
	uint64_t room;		// for all names in one style; they may all share one huge string
	atomic_bool is_partial; // some were left out for want of it
	// Each is built when the cheaper ones have failed.
	struct spelled_names {
		struct once once;
		struct table table;
		VEC(uint32_t) best; // of the symbols that have the name
	} by_style[DEMANGLE_NOT + 1];
};

// The name is not copied, and may be NULL.
void name_index_add(struct name_index *index, const struct symbol *symbol);
void name_index_add_all(struct name_index *index, const struct symbols *symbols);
bool name_index_find(struct name_index *index, const char *name, struct symbol *found);
void name_index_free(struct name_index *index);
