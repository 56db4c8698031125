#include "binary/dwarf/outline.h"

#include "base/sorted.h"
#include "base/strings.h"
#include "binary/dwarf/skip.h"

#define MAX_SCOPE_DEPTH 32

// An entry does not lead to its parent, so the way to it is searched from the root.
struct level {
	uint64_t parent;
	struct offsets children; // These are only those that have or give a scope.
};

struct scoped_name {
	uint64_t entry;
	struct definition definition;
};

struct outline {
	VEC(struct level) levels;
	VEC(struct scoped_name) names;
	struct table level_table, name_table;
	struct strings strings;
};

void outline_free(struct outline *outline)
{
	if (!outline)
		return;
	vec_for_each(level, &outline->levels)
		vec_free(&level->children);
	vec_free(&outline->levels);
	vec_free(&outline->names);
	table_free(&outline->level_table);
	table_free(&outline->name_table);
	strings_free(&outline->strings);
	free(outline);
}

static bool has_outline(struct unit *unit)
{
	pthread_mutex_lock(&unit->outline_lock);
	bool has = unit->outline || (unit->outline = NEW(struct outline));
	pthread_mutex_unlock(&unit->outline_lock);
	return has;
}

void unit_list_children(const struct unit *unit, uint64_t parent, bool only_scopes,
			struct offsets *children)
{
	METER(meter, unit_budget(unit));
	struct cursor c = unit_cursor(unit, parent);
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	size_t depth = abbrev && skip_entry(unit, &c, abbrev, true);
	for (uint64_t paid_to = parent; depth && c.left;) {
		uint64_t offset = unit->bytes.size - c.left;
		if (!meter_add(&meter, offset - paid_to))
			return;
		paid_to = offset;
		if (!(abbrev = take_abbrev(unit, &c))) {
			depth--;
			continue;
		}
		bool is_scope = abbrev->has_children || abbrev->tag == DW_TAG_subprogram ||
				abbrev->tag == DW_TAG_typedef || is_named_type(abbrev->tag);
		if (depth == 1 && (is_scope || !only_scopes) && !vec_push(children, offset))
			return;
		depth += skip_entry(unit, &c, abbrev, false);
	}
}

// The child of `parent` that is `entry` or holds it; 0 if there is none.
static uint64_t child_towards(struct unit *unit, uint64_t parent, uint64_t entry)
{
	struct outline *outline = unit->outline;
	uint32_t found = NONE;
	table_for_each_match(index, &outline->level_table, hash_u64(parent))
		if (outline->levels.at[index].parent == parent)
			found = index;
	if (found == NONE) {
		found = table_push(&outline->level_table, hash_u64(parent), &outline->levels,
				   (struct level){ parent });
		if (found == NONE)
			return 0;
		unit_list_children(unit, parent, true, &outline->levels.at[found].children);
	}
	const struct level *level = &outline->levels.at[found];
	size_t count = vec_count_up_to(&level->children, entry);
	return count ? level->children.at[count - 1] : 0;
}

// Lists the entries around one, outermost first.
static size_t find_scopes(struct unit *unit, uint64_t entry, uint64_t scopes[MAX_SCOPE_DEPTH])
{
	size_t count = 0;
	uint64_t at = unit->header_size;
	pthread_mutex_lock(&unit->outline_lock);
	while ((at = child_towards(unit, at, entry)) && at != entry && count < MAX_SCOPE_DEPTH)
		scopes[count++] = at;
	pthread_mutex_unlock(&unit->outline_lock);
	return at == entry ? count : 0;
}

uint64_t unit_scope_of(struct unit *unit, uint64_t entry, struct meter *meter)
{
	uint64_t scopes[MAX_SCOPE_DEPTH];
	struct entry scope;
	for (size_t count = has_outline(unit) ? find_scopes(unit, entry, scopes) : 0; count--;)
		if (unit_read_entry(unit, scopes[count], &scope, meter) &&
		    scope.abbrev->tag != DW_TAG_lexical_block)
			return scopes[count];
	return 0;
}

bool unit_recall_name(struct unit *unit, uint64_t entry, struct definition *definition)
{
	bool is_known = false;
	if (!has_outline(unit))
		return false;
	pthread_mutex_lock(&unit->outline_lock);
	table_for_each_match(index, &unit->outline->name_table, hash_u64(entry)) {
		if (unit->outline->names.at[index].entry == entry) {
			*definition = unit->outline->names.at[index].definition;
			is_known = true;
		}
	}
	pthread_mutex_unlock(&unit->outline_lock);
	return is_known;
}

void unit_keep_name(struct unit *unit, uint64_t entry, const char *name,
		    struct definition *definition)
{
	if (!has_outline(unit) || !budget_pay(unit_budget(unit), strlen(name)))
		return;
	struct outline *outline = unit->outline;
	pthread_mutex_lock(&unit->outline_lock);
	definition->name = strings_intern(&outline->strings, name);
	(void)table_push(&outline->name_table, hash_u64(entry), &outline->names,
			 (struct scoped_name){ entry, *definition });
	pthread_mutex_unlock(&unit->outline_lock);
}
