// What a function is called and where it is defined.
#include "binary/demangle.h"
#include "binary/dwarf/outline.h"

#define MAX_ORIGIN_HOPS 16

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

void describe(struct unit *unit, uint64_t offset, struct description *d, struct meter *meter)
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

// A unit that dwz made says no language.
static bool has_scopes(const struct unit *unit)
{
	enum source_language language = unit->root.language;
	return language == SOURCE_UNKNOWN || language == SOURCE_CXX || language == SOURCE_FORTRAN ||
	       language == SOURCE_D;
}

// Expanding all of libc's lines just for the names of its files would cost a tenth of a short read.
// So in such C, which only gcc gives columns, an inline function is known by its line and column
// alone, and any other by its unit.
static const char *file_of(const struct description *d)
{
	struct unit *unit = d->file_unit;
	if (!unit->dwarf->source.is_compressed || has_scopes(unit) || !d->column || unit != d->unit)
		return unit_declared_file(unit, d->file);
	return d->is_declared_inline ? "" : unit_string(unit, unit->root.name);
}

void description_locate(const struct description *d, struct definition *definition)
{
	definition->file = d->file_unit ? file_of(d) : NULL;
	definition->line = definition->file ? d->line : 0;
	definition->column = definition->file ? d->column : 0;
}

// gfortran's symbols for these are not mangled, and yet differ from the source's names.
static const char *fortran_symbol_of(const struct description *d, struct meter *meter)
{
	if (d->linkage_name)
		return is_mangled(d->linkage_name) ? NULL : d->linkage_name;
	return unit_find_attribute(d->unit, d->offset, DW_AT_main_subprogram, meter).form ? "MAIN__"
											  : NULL;
}

static bool needs_scoped_name(const struct description *d)
{
	if (!d->name || d->linkage_name)
		return false;
	return d->unit->root.language == SOURCE_ADA ||
	       (!is_mangled(d->name) && has_scopes(d->unit) &&
		(!d->is_external || starts_with(d->name, "operator") || strchr(d->name, '<')));
}

// A function that other units can call is known by its name alone, unless it is one of Ada's, whose
// overloads are shown alike.
static void define(const struct description *d, struct definition *definition, struct meter *meter)
{
	enum source_language language = d->unit->root.language;
	definition->is_external = d->is_external;
	if (!d->is_external || language == SOURCE_ADA)
		description_locate(d, definition);
	if (language == SOURCE_FORTRAN && (definition->name = fortran_symbol_of(d, meter)))
		return;
	if (needs_scoped_name(d))
		find_scoped_name(&(struct speller){ meter }, d, definition);
}

void unit_name_function(struct unit *unit, uint64_t offset, unsigned wanted,
			struct source_frame *frame, struct meter *meter)
{
	struct description description;
	describe(unit, offset, &description, meter);
	if (!description.unit)
		return;
	frame->name = description.name;
	frame->linkage_name = description.linkage_name;
	frame->language = description.unit->root.language;
	if (wanted & DWARF_DEFINITIONS)
		define(&description, &frame->definition, meter);
}
