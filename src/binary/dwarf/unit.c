// Reading one unit's entries, and what their attributes point to.
#include "binary/dwarf/skip.h"

bool unit_read_entry(const struct unit *unit, uint64_t offset, struct entry *entry,
		     struct meter *meter)
{
	struct cursor c = unit_cursor(unit, offset);
	const uint8_t *start = c.at;
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	if (abbrev)
		take_entry(unit, &c, abbrev, entry);
	return meter_add(meter, c.at - start) && abbrev && !c.failed;
}

struct attribute unit_find_attribute(const struct unit *unit, uint64_t offset, uint64_t name,
				     struct meter *meter)
{
	struct cursor c = unit_cursor(unit, offset);
	const struct abbrev *abbrev = take_abbrev(unit, &c);
	if (!abbrev)
		return (struct attribute){ 0 };
	struct cursor layout =
		dwarf_cursor(unit->dwarf, DEBUG_ABBREV, unit->abbrev_offset + abbrev->layout);
	take_uleb(&layout); // tag
	take_u8(&layout);   // whether it has children
	for (uint64_t each; (each = take_uleb(&layout));) {
		size_t left = c.left;
		struct attribute attribute = { .form = take_uleb(&layout) };
		if (attribute.form == DW_FORM_implicit_const)
			attribute.number = take_sleb(&layout);
		else
			attribute = take_attribute(&c, attribute.form, unit->encoding);
		if (c.failed || !meter_add(meter, 1 + left - c.left))
			break;
		if (each == name)
			return attribute;
	}
	return (struct attribute){ 0 };
}

static struct attribute attribute_or_none(const struct entry *entry, enum slot slot)
{
	return entry_has(entry, slot) ? entry->attributes[slot] : (struct attribute){ 0 };
}

// A split unit does not give its bases: its tables start right after their headers.
static uint64_t default_base(const struct unit *unit, unsigned header_after_length)
{
	unsigned length_size = unit->encoding.offset_size == 8 ? 12 : 4;
	return unit->encoding.version >= 5 ? length_size + header_after_length : 0;
}

static enum source_language language_of(uint64_t number)
{
	switch (number) {
	case 0:
		return SOURCE_UNKNOWN;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
	case DW_LANG_C_plus_plus_17:
	case DW_LANG_C_plus_plus_20:
		return SOURCE_CXX;
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
	case DW_LANG_Fortran18:
		return SOURCE_FORTRAN;
	case DW_LANG_Ada83:
	case DW_LANG_Ada95:
	case DW_LANG_Ada2005:
	case DW_LANG_Ada2012:
		return SOURCE_ADA;
	case DW_LANG_D:
		return SOURCE_D;
	case DW_LANG_Go:
		return SOURCE_GO;
	default:
		return SOURCE_OTHER;
	}
}

bool unit_read_root(struct unit *unit, struct entry *entry, struct meter *meter)
{
	unit->root.line_offset = UINT64_MAX;
	if (!unit_read_entry(unit, unit->header_size, entry, meter))
		return false;
	unit->root = (struct unit_root){
		.str_offsets_base =
			entry_number(entry, SLOT_STR_OFFSETS_BASE, default_base(unit, 4)),
		.rnglists_base = entry_number(entry, SLOT_RNGLISTS_BASE, default_base(unit, 8)),
		.addr_base = entry_number(entry, SLOT_ADDR_BASE, 0),
		.split_ranges_base = entry_number(entry, SLOT_RANGES_BASE, 0),
		.line_offset = entry_number(entry, SLOT_STMT_LIST, UINT64_MAX),
		.folder = attribute_or_none(entry, SLOT_COMP_DIR),
		.name = attribute_or_none(entry, SLOT_NAME),
		.split_name = attribute_or_none(entry, SLOT_DWO_NAME),
		.language = language_of(entry_number(entry, SLOT_LANGUAGE, 0)),
	};
	unit->root.base_address = unit_address(unit, attribute_or_none(entry, SLOT_LOW_PC));
	unit->split_id = entry_number(entry, SLOT_DWO_ID, unit->split_id);
	return true;
}

static const char *indexed_string(const struct unit *unit, uint64_t index)
{
	struct cursor c = dwarf_cursor(unit->dwarf, DEBUG_STR_OFFSETS, unit->root.str_offsets_base);
	take_array(&c, index, unit->encoding.offset_size);
	uint64_t offset = take_uint(&c, unit->encoding.offset_size);
	return c.failed ? NULL : string_at(dwarf_section(unit->dwarf, DEBUG_STR), offset);
}

static const char *supplement_string(const struct unit *unit, uint64_t offset)
{
	struct dwarf *supplement = dwarf_supplement(unit->dwarf);
	return supplement ? string_at(dwarf_section(supplement, DEBUG_STR), offset) : NULL;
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
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return supplement_string(unit, attribute.number);
	default:
		return NULL;
	}
}

static struct unit *unit_containing(struct dwarf *dwarf, uint64_t offset)
{
	dwarf_list_units(dwarf);
	struct unit_header *header = dwarf_find_unit(dwarf, offset);
	return header ? dwarf_open_unit(dwarf, header) : NULL;
}

bool unit_follow(struct unit **unit, struct attribute reference, uint64_t *offset)
{
	struct dwarf *dwarf = (*unit)->dwarf;
	*offset = reference.number;
	switch (reference.form) {
	case DW_FORM_ref1 ... DW_FORM_ref_udata:
		return true;
	case DW_FORM_ref_addr:
		break;
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		dwarf = dwarf_supplement(dwarf);
		break;
	default:
		return false;
	}
	*unit = dwarf ? unit_containing(dwarf, reference.number) : NULL;
	if (*unit)
		*offset -= (*unit)->offset;
	return *unit;
}
