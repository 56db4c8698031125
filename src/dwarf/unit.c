// Reading one unit's entries, and what their attributes point to.
#include "dwarf/unit.h"

void take_entry(const struct unit *unit, struct cursor *c, const struct abbrev *abbrev,
		struct entry *entry)
{
	entry->abbrev = abbrev;
	for (uint32_t i = 0; i < abbrev->step_count; i++) {
		const struct abbrev_step *step = &unit->abbrevs.steps.at[abbrev->first_step + i];
		struct attribute *attribute = &entry->attributes[step->slot];
		cursor_skip(c, step->skip);
		attribute->form = step->form;
		if (step->size > 0 && step->size <= 8)
			attribute->number = take_uint(c, step->size);
		else if (step->form == DW_FORM_implicit_const)
			attribute->number = step->implicit_value;
		else
			*attribute = take_attribute(c, step->form, unit->encoding);
	}
	cursor_skip(c, abbrev->skip_after);
}

bool unit_read_entry(const struct unit *unit, uint64_t offset, struct entry *entry)
{
	struct cursor c = unit_cursor(unit, offset);
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	if (abbrev)
		take_entry(unit, &c, abbrev, entry);
	return abbrev && !c.failed;
}

static void read_root(struct unit *unit)
{
	struct entry root;
	unit->line_offset = UINT64_MAX;
	if (!unit_read_entry(unit, unit->header_size, &root))
		return;
	unit->str_offsets_base = entry_number(&root, SLOT_STR_OFFSETS_BASE, 0);
	unit->addr_base = entry_number(&root, SLOT_ADDR_BASE, 0);
	unit->rnglists_base = entry_number(&root, SLOT_RNGLISTS_BASE, 0);
	unit->line_offset = entry_number(&root, SLOT_STMT_LIST, UINT64_MAX);
	if (entry_has(&root, SLOT_LOW_PC))
		unit->base_address = unit_address(unit, root.attributes[SLOT_LOW_PC]);
	if (entry_has(&root, SLOT_COMP_DIR))
		unit->folder = unit_string(unit, root.attributes[SLOT_COMP_DIR]);
}

void unit_open(struct unit *unit)
{
	if (!once_begin(&unit->opened))
		return;
	abbrevs_parse(&unit->abbrevs, dwarf_cursor(unit->dwarf, DEBUG_ABBREV, unit->abbrev_offset),
		      unit->encoding);
	read_root(unit);
	once_end(&unit->opened);
}

static const char *indexed_string(const struct unit *unit, uint64_t index)
{
	struct cursor c = dwarf_cursor(unit->dwarf, DEBUG_STR_OFFSETS, unit->str_offsets_base);
	take_array(&c, index, unit->encoding.offset_size);
	uint64_t offset = take_uint(&c, unit->encoding.offset_size);
	return c.failed ? NULL : string_at(dwarf_section(unit->dwarf, DEBUG_STR), offset);
}

const char *unit_string(const struct unit *unit, struct attribute attribute)
{
	switch (attribute.form) {
	case DW_FORM_string:
		return attribute.string;
	case DW_FORM_strp:
		return string_at(dwarf_section(unit->dwarf, DEBUG_STR), attribute.number);
	case DW_FORM_line_strp:
		return string_at(dwarf_section(unit->dwarf, DEBUG_LINE_STR), attribute.number);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return indexed_string(unit, attribute.number);
	default:
		return NULL;
	}
}

bool unit_follow(struct unit **unit, struct attribute reference, uint64_t *offset)
{
	*offset = reference.number;
	if (reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata)
		return true;
	if (reference.form != DW_FORM_ref_addr)
		return false;
	*unit = dwarf_unit_containing((*unit)->dwarf, reference.number);
	if (*unit)
		*offset -= (*unit)->offset;
	return *unit;
}
