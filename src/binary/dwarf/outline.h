// The tree of a unit's entries, and the names that are made from it. gcc gives no linkage name to
// what is local to a unit, such as a lambda or a member of an anonymous namespace.
#pragma once

#include "base/text.h"
#include "binary/dwarf/unit.h"

struct offsets {
	VEC(uint64_t);
};

// What an entry says, with its abstract origin and the declaration behind that.
struct description {
	struct unit *unit; // This and the offset are of the last of those.
	uint64_t offset;
	uint32_t tag;
	const char *name, *linkage_name;
	struct unit *file_unit;
	uint32_t file, line, column;
	bool is_external, is_declared_inline;
};

// The state of making one name, which may take the names of many other entries.
struct speller {
	struct meter *meter;
	unsigned depth;
};

#define MAX_SPELLING_DEPTH 48

static inline bool is_class(uint32_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static inline bool is_named_type(uint32_t tag)
{
	return is_class(tag) || tag == DW_TAG_enumeration_type;
}

// definitions.c

// `d->unit` is NULL if there is no such entry.
void describe(struct unit *unit, uint64_t offset, struct description *d, struct meter *meter);
void description_locate(const struct description *d, struct definition *definition);

// outline.c

// Adds the children of an entry. With `only_scopes`, those are what has children, and the functions
// and types that have names in a scope.
void unit_list_children(const struct unit *unit, uint64_t parent, bool only_scopes,
			struct offsets *children);
// The function, class or namespace around an entry; 0 if there is none.
uint64_t unit_scope_of(struct unit *unit, uint64_t entry, struct meter *meter);
bool unit_recall_name(struct unit *unit, uint64_t entry, struct definition *definition);
// Gives `definition` a copy of the name that lasts, and keeps both for unit_recall_name().
void unit_keep_name(struct unit *unit, uint64_t entry, const char *name,
		    struct definition *definition);

// scoped_names.c

// Sets the name with its scopes, spelled as the demangler would. A lambda's function has no place
// of its own, so it gets that of its class too.
void find_scoped_name(struct speller *speller, const struct description *d,
		      struct definition *definition);

// type_names.c

bool is_closure(struct speller *speller, const struct description *type);
// The name of the variable in `scope`, or at the top if that is 0, that holds a lambda; else NULL.
const char *closure_variable(struct speller *speller, const struct description *type,
			     uint64_t scope);
// Adds the name of a function or a class, with its template arguments.
void add_template_name(struct speller *speller, const struct description *d, struct text *out);
// Adds "(int, char) const".
void add_parameters(struct speller *speller, const struct description *function, struct text *out);
// Adds "(int, auto:1)", or "(?)" if the class has no function to tell them.
void add_closure_parameters(struct speller *speller, const struct description *type,
			    struct text *out);
