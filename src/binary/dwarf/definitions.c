// What a function is called and where it is defined. gcc gives no linkage name to what is local to
// a unit, such as a lambda or a member of an anonymous namespace, so its scopes are read from the
// entries around it.
#include "base/sorted.h"
#include "base/strings.h"
#include "binary/demangle.h"
#include "binary/dwarf/skip.h"

#define MAX_ORIGIN_HOPS 16
#define MAX_SCOPE_DEPTH 32

// An entry does not lead to its parent, so the way to it is searched from the root.
struct level {
	uint64_t parent;
	VEC(uint64_t) children; // These are only the functions, and what has children in turn.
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

static void take_description(struct description *d, const struct entry *entry)
{
	d->tag = entry->abbrev->tag;
	if (!d->name && entry_has(entry, SLOT_NAME))
		d->name = unit_string(d->unit, entry->attributes[SLOT_NAME]);
	if (!d->linkage_name && entry_has(entry, SLOT_LINKAGE_NAME))
		d->linkage_name = unit_string(d->unit, entry->attributes[SLOT_LINKAGE_NAME]);
	d->is_external |= entry_has(entry, SLOT_EXTERNAL);
	d->is_declared_inline |= entry_number(entry, SLOT_INLINE, 0) >= DW_INL_declared_not_inlined;
	if (!d->file_unit && entry_has(entry, SLOT_DECL_FILE)) {
		d->file_unit = d->unit->skeleton ? d->unit->skeleton : d->unit;
		d->file = entry->attributes[SLOT_DECL_FILE].number;
	}
	d->line = d->line ? d->line : entry_number(entry, SLOT_DECL_LINE, 0);
	d->column = d->column ? d->column : entry_number(entry, SLOT_DECL_COLUMN, 0);
}

static void describe(struct unit *unit, uint64_t offset, struct description *d, struct meter *meter)
{
	*d = (struct description){ 0 };
	struct entry entry;
	for (int hop = 0; hop < MAX_ORIGIN_HOPS && unit_read_entry(unit, offset, &entry, meter);
	     hop++) {
		d->unit = unit;
		d->offset = offset;
		take_description(d, &entry);
		if ((d->name && d->linkage_name && d->is_external) ||
		    !entry_has(&entry, SLOT_ORIGIN) ||
		    !unit_follow(&unit, entry.attributes[SLOT_ORIGIN], &offset))
			return;
	}
}

static void list_children(const struct unit *unit, struct level *level)
{
	METER(meter, unit_budget(unit));
	struct cursor c = unit_cursor(unit, level->parent);
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	size_t depth = abbrev && skip_entry(unit, &c, abbrev, true);
	for (uint64_t paid_to = level->parent; depth && c.left;) {
		uint64_t offset = unit->bytes.size - c.left;
		if (!meter_add(&meter, offset - paid_to))
			return;
		paid_to = offset;
		if (!(abbrev = take_abbrev(unit, &c))) {
			depth--;
			continue;
		}
		if (depth == 1 && (abbrev->has_children || abbrev->tag == DW_TAG_subprogram) &&
		    !vec_push(&level->children, offset))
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
		list_children(unit, &outline->levels.at[found]);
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

static bool is_class(uint32_t tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool has_outline(struct unit *unit)
{
	pthread_mutex_lock(&unit->outline_lock);
	bool has = unit->outline || (unit->outline = NEW(struct outline));
	pthread_mutex_unlock(&unit->outline_lock);
	return has;
}

// Expanding all of libc's lines just for the names of its files would cost a tenth of a short read.
// So in such C, which only gcc gives columns, an inline function is known by its line and column
// alone, and any other by its unit.
static const char *file_of(const struct description *d)
{
	struct unit *unit = d->file_unit;
	if (!unit->dwarf->source.is_compressed || unit->root.has_scopes || !d->column ||
	    unit != d->unit)
		return unit_declared_file(unit, d->file);
	return d->is_declared_inline ? "" : unit_string(unit, unit->root.name);
}

static void locate(const struct description *d, struct definition *definition)
{
	definition->file = d->file_unit ? file_of(d) : NULL;
	definition->line = definition->file ? d->line : 0;
	definition->column = definition->file ? d->column : 0;
}

// Adds a name after its scopes, spelled as the demangler would. A lambda's function has no place of
// its own, so `definition` gets that of its class. `room` bounds the entries that are looked at.
static void add_scoped_name(const struct description *d, struct definition *definition,
			    struct text *out, int *room, struct meter *meter)
{
	if (d->tag == DW_TAG_subprogram && d->linkage_name && is_mangled(d->linkage_name))
		return (void)demangle(d->linkage_name, DEMANGLE_SHORT, out);
	uint64_t scopes[MAX_SCOPE_DEPTH];
	size_t count =
		d->unit && has_outline(d->unit) ? find_scopes(d->unit, d->offset, scopes) : 0;
	while (count && --*room > 0) {
		struct description scope;
		describe(d->unit, scopes[--count], &scope, meter);
		if (scope.tag == DW_TAG_lexical_block)
			continue;
		if (is_class(scope.tag) && !definition->file)
			locate(&scope, definition);
		if (is_class(scope.tag) && (!scope.name || starts_with(scope.name, "<lambda")))
			scope.name = d->name && starts_with(d->name, "operator()")
					     ? "{lambda}"
					     : "{unnamed type}";
		add_scoped_name(&scope, definition, out, room, meter);
		text_add_string(out, "::");
		break;
	}
	const char *name = d->name			? d->name
			   : d->tag == DW_TAG_namespace ? "(anonymous namespace)"
							: "{unnamed}";
	text_add(out, name, strnlen(name, LONGEST_MANGLED_NAME));
}

static bool recall(struct unit *unit, uint64_t entry, struct definition *definition)
{
	bool is_known = false;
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

static void find_scoped_name(const struct description *d, struct definition *definition,
			     struct meter *meter)
{
	if (!has_outline(d->unit) || recall(d->unit, d->offset, definition))
		return;
	CLEANUP(text_free) struct text name = { 0 };
	int room = MAX_SCOPE_DEPTH;
	add_scoped_name(d, definition, &name, &room, meter);
	if (!text_string(&name) || !budget_pay(unit_budget(d->unit), name.size))
		return;
	struct outline *outline = d->unit->outline;
	pthread_mutex_lock(&d->unit->outline_lock);
	definition->name = strings_intern(&outline->strings, name.at);
	(void)table_push(&outline->name_table, hash_u64(d->offset), &outline->names,
			 (struct scoped_name){ d->offset, *definition });
	pthread_mutex_unlock(&d->unit->outline_lock);
}

// A function that other units can call is known by its name alone.
static void define(const struct description *d, struct definition *definition, struct meter *meter)
{
	definition->is_external = d->is_external;
	if (!d->is_external)
		locate(d, definition);
	if (!d->linkage_name && d->name && !is_mangled(d->name) && d->unit->root.has_scopes &&
	    (!d->is_external || starts_with(d->name, "operator") || strchr(d->name, '<')))
		find_scoped_name(d, definition, meter);
}

void unit_name_function(struct unit *unit, uint64_t offset, unsigned wanted,
			struct source_frame *frame, struct meter *meter)
{
	struct description description;
	describe(unit, offset, &description, meter);
	frame->name = description.name;
	frame->linkage_name = description.linkage_name;
	if (wanted & DWARF_DEFINITIONS)
		define(&description, &frame->definition, meter);
}
