// The names of all functions that have a body in the source.
#include "binary/demangle.h"
#include "binary/dwarf/outline.h"
#include "binary/dwarf/skip.h"

// A pass over this many bytes of entries takes a few tenths of a second.
#define MAX_BYTES_READ (64 * MIB)

static bool list_definitions(struct unit *unit, struct strings *names)
{
	METER(meter, unit_budget(unit));
	for (struct cursor c = unit_cursor(unit, unit->header_size); c.left;) {
		uint64_t offset = unit->bytes.size - c.left;
		const struct abbrev *abbrev = take_abbrev(unit, &c);
		if (abbrev)
			skip_attributes(unit, &c, abbrev, 0);
		if (!abbrev || abbrev->tag != DW_TAG_subprogram ||
		    unit_find_attribute(unit, offset, DW_AT_declaration, &meter).form)
			continue;
		struct description d;
		describe(unit, offset, &d, &meter);
		const char *name = d.linkage_name ? d.linkage_name : d.name;
		size_t length = name ? strnlen(name, LONGEST_MANGLED_NAME) : 0;
		if (!meter_add(&meter, length) ||
		    (name && strings_add_sized(names, name, length) == NONE))
			return false;
	}
	return meter_add(&meter, unit->bytes.size);
}

static bool list_all_definitions(struct dwarf *dwarf)
{
	size_t bytes_read = dwarf_section(dwarf, DEBUG_INFO).size;
	dwarf_list_units(dwarf);
	vec_for_each(header, &dwarf->units) {
		struct unit *unit =
			bytes_read > MAX_BYTES_READ ? NULL : dwarf_open_unit(dwarf, header);
		if (!unit)
			return false;
		struct unit *entries = unit_with_entries(unit);
		bytes_read += unit->split ? entries->bytes.size : 0;
		if ((unit->root.split_name.form && !unit->split) ||
		    !list_definitions(entries, &dwarf->defined))
			return false;
	}
	return true;
}

bool dwarf_knows_definitions(struct dwarf *dwarf)
{
	if (once_begin(&dwarf->defined_once)) {
		dwarf->knows_defined = list_all_definitions(dwarf);
		once_end(&dwarf->defined_once);
	}
	return dwarf->knows_defined;
}

bool dwarf_defines(struct dwarf *dwarf, const char *name)
{
	return dwarf_knows_definitions(dwarf) && strings_find(&dwarf->defined, name) != NONE;
}
