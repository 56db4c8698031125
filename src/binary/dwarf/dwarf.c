// One file of debug information, and its sections.
#include "binary/dwarf/unit.h"

// Sections up to this size may stay in memory whole.
#define LARGE_SECTION (32 * MIB)
// Of a larger one, a pass over all units leaves this much behind it.
#define RESIDENT_BYTES (8 * MIB)
// It is also let go of each time that look-ups have come to so many new units.
#define RESIDENT_UNITS 8

const char *dwarf_section_name(enum dwarf_section section)
{
	static const char *const names[DEBUG_SECTION_COUNT] = {
		[DEBUG_INFO] = ".debug_info",
		[DEBUG_ABBREV] = ".debug_abbrev",
		[DEBUG_ARANGES] = ".debug_aranges",
		[DEBUG_STR] = ".debug_str",
		[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
		[DEBUG_ADDR] = ".debug_addr",
		[DEBUG_RANGES] = ".debug_ranges",
		[DEBUG_RNGLISTS] = ".debug_rnglists",
		[DEBUG_LINE] = ".debug_line",
		[DEBUG_LINE_STR] = ".debug_line_str",
		[DEBUG_CU_INDEX] = ".debug_cu_index",
	};
	return names[section];
}

struct dwarf *dwarf_new(const struct dwarf_source *source)
{
	struct dwarf *dwarf = NEW(struct dwarf);
	if (dwarf)
		dwarf->source = *source;
	else if (source->ops->close)
		source->ops->close(source->context);
	return dwarf;
}

void dwarf_free(struct dwarf *dwarf)
{
	if (!dwarf)
		return;
	vec_for_each(header, &dwarf->units)
		unit_free(header->unit);
	vec_free(&dwarf->units);
	vec_free(&dwarf->listed);
	vec_free(&dwarf->unlisted);
	strings_free(&dwarf->defined);
	dwarf_free(dwarf->supplement.dwarf);
	dwarf_free(dwarf->package.dwarf);
	if (dwarf->source.ops->close)
		dwarf->source.ops->close(dwarf->source.context);
	free(dwarf);
}

struct bytes dwarf_section(struct dwarf *dwarf, enum dwarf_section section)
{
	if (once_begin(&dwarf->sections[section].once)) {
		dwarf->sections[section].bytes =
			dwarf->source.ops->load_section(dwarf->source.context, section);
		once_end(&dwarf->sections[section].once);
	}
	return dwarf->sections[section].bytes;
}

// A compressed section is one stream, which only one thread can expand. The entries come first, as
// they take longer than all the rest.
void dwarf_load_sections(struct dwarf *dwarf, bool with_lines)
{
	for (enum dwarf_section section = DEBUG_INFO; section < DEBUG_SECTION_COUNT; section++)
		if ((with_lines || section != DEBUG_LINE) &&
		    !atomic_exchange(&dwarf->sections[section].is_claimed, true))
			dwarf_section(dwarf, section);
}

bool dwarf_is_compressed(const struct dwarf *dwarf)
{
	return dwarf->source.is_compressed;
}

// The kernel maps many pages for each that we touch, so a pass that reads only the start of each
// unit would still bring in much of a huge file.
void dwarf_drop_pages_before(struct dwarf *dwarf, uint64_t offset, uint64_t *kept)
{
	struct bytes info = dwarf_section(dwarf, DEBUG_INFO);
	if (info.size <= LARGE_SECTION || offset - *kept < RESIDENT_BYTES ||
	    !dwarf->source.ops->drop_pages)
		return;
	dwarf->source.ops->drop_pages(dwarf->source.context,
				      bytes_slice(info, *kept, offset - *kept));
	*kept = offset;
}

// A page that we touch may bring two megabytes with it, so scattered hits would soon hold it all.
void dwarf_note_new_unit(struct dwarf *dwarf)
{
	if ((atomic_fetch_add(&dwarf->units_hit, 1) + 1) % RESIDENT_UNITS ||
	    !dwarf->source.ops->drop_pages)
		return;
	for (enum dwarf_section section = 0; section < DEBUG_SECTION_COUNT; section++)
		if (once_is_done(&dwarf->sections[section].once) &&
		    dwarf->sections[section].bytes.size > LARGE_SECTION)
			dwarf->source.ops->drop_pages(dwarf->source.context,
						      dwarf->sections[section].bytes);
}
