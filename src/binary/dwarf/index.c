// From an address to its unit.
#include "base/sorted.h"
#include "base/table.h"
#include "binary/dwarf/unit.h"

// How much of .debug_info a pass over all units may leave in memory behind it.
#define RESIDENT_BYTES (8 * MIB)
// Sections over this size are let go of each time that look-ups have come to so many new units.
#define LARGE_SECTION (32 * MIB)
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
	vec_for_each(unit, &dwarf->units)
		unit_free(unit);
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

// False for a unit that can hold no code, or that we cannot read.
static bool take_unit_header(struct cursor *body, struct unit *unit)
{
	struct encoding *encoding = &unit->encoding;
	uint16_t version = take_u16(body);
	uint8_t kind = DW_UT_compile;
	encoding->version = version;
	if (version >= 5) {
		kind = take_u8(body);
		encoding->address_size = take_u8(body);
	}
	unit->abbrev_offset = take_uint(body, encoding->offset_size);
	if (version < 5)
		encoding->address_size = take_u8(body);
	if (kind == DW_UT_skeleton || kind == DW_UT_split_compile)
		unit->split_id = take_u64(body);
	unit->header_size = unit->bytes.size - body->left;
	return !body->failed && version >= 2 && version <= 5 && kind != DW_UT_type &&
	       kind != DW_UT_split_type &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

// The kernel maps many pages for each that we touch, so a pass that reads only the start of each
// unit would still bring in much of a huge file. `*kept` is where the pages that we hold start.
static void drop_pages_before(struct dwarf *dwarf, uint64_t offset, uint64_t *kept)
{
	if (offset - *kept < RESIDENT_BYTES || !dwarf->source.ops->drop_pages)
		return;
	dwarf->source.ops->drop_pages(
		dwarf->source.context,
		bytes_slice(dwarf_section(dwarf, DEBUG_INFO), *kept, offset - *kept));
	*kept = offset;
}

static bool have_same_abbrevs(const struct unit *a, const struct unit *b)
{
	return a->abbrev_offset == b->abbrev_offset &&
	       memcmp(&a->encoding, &b->encoding, sizeof a->encoding) == 0;
}

static void find_shared_abbrevs(struct dwarf *dwarf)
{
	CLEANUP(table_free) struct table owners = { 0 };
	vec_for_each(unit, &dwarf->units) {
		uint64_t hash = hash_u64(unit->abbrev_offset);
		table_for_each_match(index, &owners, hash)
			if (have_same_abbrevs(unit, &dwarf->units.at[index]))
				unit->abbrevs_owner = &dwarf->units.at[index];
		if (unit->abbrevs_owner)
			unit->abbrevs_owner->abbrevs_owner = unit->abbrevs_owner;
		else if (!table_add(&owners, hash, unit - dwarf->units.at))
			return;
	}
}

void dwarf_list_units(struct dwarf *dwarf)
{
	if (!once_begin(&dwarf->units_once))
		return;
	struct bytes info = dwarf_section(dwarf, DEBUG_INFO);
	uint64_t kept = 0;
	METER(meter, dwarf->source.budget);
	for (struct cursor c = cursor_over(info, dwarf->source.swap); c.left;) {
		struct unit unit = { .dwarf = dwarf, .offset = info.size - c.left };
		drop_pages_before(dwarf, unit.offset, &kept);
		struct cursor body = take_dwarf_block(&c, &unit.encoding.offset_size);
		unit.bytes = bytes_slice(info, unit.offset, info.size - c.left - unit.offset);
		if (!meter_add(&meter, sizeof unit) ||
		    (take_unit_header(&body, &unit) && !vec_push(&dwarf->units, unit)))
			break;
	}
	find_shared_abbrevs(dwarf);
	once_end(&dwarf->units_once);
}

static struct unit *find_unit(const struct dwarf *dwarf, uint64_t offset)
{
	size_t count = vec_count_up_to(&dwarf->units, offset);
	struct unit *unit = count ? &dwarf->units.at[count - 1] : NULL;
	return unit && offset - unit->offset < unit->bytes.size ? unit : NULL;
}

struct unit *dwarf_unit_containing(struct dwarf *dwarf, uint64_t offset)
{
	dwarf_list_units(dwarf);
	struct unit *unit = find_unit(dwarf, offset);
	if (unit)
		unit_open(unit);
	return unit;
}

static void take_arange_set(struct dwarf *dwarf, struct cursor *section)
{
	uint8_t offset_size;
	const uint8_t *start = section->at;
	struct cursor c = take_dwarf_block(section, &offset_size);
	cursor_skip(&c, 2); // version
	struct unit *unit = find_unit(dwarf, take_uint(&c, offset_size));
	size_t size = take_u8(&c), segment_size = take_u8(&c);
	if (c.failed || !unit || size != unit->encoding.address_size || segment_size)
		return;
	cursor_skip(&c, align_up(c.at - start, 2 * size) - (c.at - start));
	// A pair of zeros should end the set, but discarded code leaves those in the middle too.
	while (c.left >= 2 * size) {
		uint64_t address = take_uint(&c, size), length = take_uint(&c, size);
		if (length && dwarf_is_kept(dwarf, address, size))
			unit->has_aranges |= ranges_add(&dwarf->listed, address, address + length,
							unit - dwarf->units.at);
	}
}

static void index_listed_units(struct dwarf *dwarf)
{
	if (!once_begin(&dwarf->listed_once))
		return;
	dwarf_list_units(dwarf);
	for (struct cursor c = dwarf_cursor(dwarf, DEBUG_ARANGES, 0); c.left;)
		take_arange_set(dwarf, &c);
	ranges_finish(&dwarf->listed);
	once_end(&dwarf->listed_once);
}

// clang, rustc and Go write no .debug_aranges, and their objects get linked with gcc's, which do.
static void index_unlisted_units(struct dwarf *dwarf)
{
	if (!once_begin(&dwarf->unlisted_once))
		return;
	uint64_t kept = 0;
	vec_for_each(unit, &dwarf->units) {
		if (unit->has_aranges)
			continue;
		drop_pages_before(dwarf, unit->offset, &kept);
		unit_add_ranges(unit, &dwarf->unlisted, unit - dwarf->units.at);
	}
	ranges_finish(&dwarf->unlisted);
	once_end(&dwarf->unlisted_once);
}

void dwarf_prepare(struct dwarf *dwarf, bool with_lines)
{
	index_listed_units(dwarf);
	for (enum dwarf_section section = 0; section < DEBUG_SECTION_COUNT; section++)
		if (with_lines || section != DEBUG_LINE)
			dwarf_section(dwarf, section);
}

// A page that we touch may bring two megabytes with it, so scattered hits would soon hold it all.
static void note_new_unit(struct dwarf *dwarf)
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

static size_t frames_in_unit(struct unit *unit, uint64_t address, unsigned wanted,
			     struct source_frame *frames)
{
	if (!once_is_done(&unit->opened))
		note_new_unit(unit->dwarf);
	unit_open(unit);
	size_t count = unit_frames_at(unit, address, wanted, frames);
	if (!count)
		frames[0] = (struct source_frame){ 0 };
	// Assembly has lines but no functions.
	bool has_place = wanted & DWARF_LINES && unit_place_at(unit, address, &frames[0]);
	return count ? count : has_place;
}

// Each unit that had a copy of an inline function may claim the one that the linker kept. That one
// came from the first of them.
static uint32_t first_unit_at(const struct ranges *units, uint64_t address)
{
	uint32_t first = NONE;
	for (const struct range *range = ranges_find(units, address); range;
	     range = ranges_find_next(units, range, address))
		first = MIN(first, range->value);
	return first;
}

static size_t frames_in_units(struct dwarf *dwarf, const struct ranges *units, uint64_t address,
			      unsigned wanted, struct source_frame *frames)
{
	uint32_t first = first_unit_at(units, address);
	size_t count = 0;
	if (first != NONE)
		count = frames_in_unit(&dwarf->units.at[first], address, wanted, frames);
	for (const struct range *range = count ? NULL : ranges_find(units, address);
	     range && !count; range = ranges_find_next(units, range, address))
		if (range->value != first)
			count = frames_in_unit(&dwarf->units.at[range->value], address, wanted,
					       frames);
	return count;
}

static const struct ranges *index_for(struct dwarf *dwarf, uint64_t address)
{
	index_listed_units(dwarf);
	if (ranges_find(&dwarf->listed, address))
		return &dwarf->listed;
	index_unlisted_units(dwarf);
	return &dwarf->unlisted;
}

size_t dwarf_frames_at(struct dwarf *dwarf, uint64_t address, unsigned wanted,
		       struct source_frame *frames)
{
	return frames_in_units(dwarf, index_for(dwarf, address), address, wanted, frames);
}

bool dwarf_callee_at(struct dwarf *dwarf, uint64_t return_address, unsigned wanted,
		     struct source_frame *callee)
{
	uint32_t first = first_unit_at(index_for(dwarf, return_address - 1), return_address - 1);
	if (first == NONE)
		return false;
	unit_open(&dwarf->units.at[first]);
	return unit_callee_at(&dwarf->units.at[first], return_address, wanted, callee);
}

bool dwarf_has_twins_at(struct dwarf *dwarf, uint64_t address, unsigned most_units)
{
	const struct ranges *units = index_for(dwarf, address);
	const struct range *range = ranges_find(units, address);
	if (!range || !ranges_find_next(units, range, address))
		return false;
	struct source_frame first = { 0 };
	for (; range && most_units--; range = ranges_find_next(units, range, address)) {
		unit_open(&dwarf->units.at[range->value]);
		if (unit_has_twin_at(&dwarf->units.at[range->value], address, &first))
			return true;
	}
	return false;
}
