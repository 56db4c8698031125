// From an address to its unit.
#include "binary/dwarf/unit.h"

static void take_arange_set(struct dwarf *dwarf, struct cursor *section)
{
	uint8_t offset_size;
	const uint8_t *start = section->at;
	struct cursor c = take_dwarf_block(section, &offset_size);
	cursor_skip(&c, 2); // version
	struct unit_header *unit = dwarf_find_unit(dwarf, take_uint(&c, offset_size));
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
		dwarf_drop_pages_before(dwarf, unit->offset, &kept);
		dwarf_add_unit_ranges(dwarf, unit, &dwarf->unlisted);
	}
	ranges_finish(&dwarf->unlisted);
	once_end(&dwarf->unlisted_once);
}

void dwarf_prepare(struct dwarf *dwarf, bool with_lines)
{
	dwarf_load_sections(dwarf, with_lines);
	index_listed_units(dwarf);
}

bool dwarf_is_prepared(const struct dwarf *dwarf)
{
	return once_is_done(&dwarf->listed_once);
}

// The units that claim an address.
struct claims {
	const struct ranges *units;
	const struct range *first; // NULL if there are none
	uint64_t address;
};

#define for_each_claim(range, claims)                           \
	for (const struct range *range = (claims).first; range; \
	     range = ranges_find_next((claims).units, range, (claims).address))

static struct claims claims_to(struct dwarf *dwarf, uint64_t address, struct dwarf_memo *memo)
{
	index_listed_units(dwarf);
	const struct range *range =
		ranges_find_near(&dwarf->listed, address, MEMO_HINT(memo, listed));
	if (range)
		return (struct claims){ &dwarf->listed, range, address };
	index_unlisted_units(dwarf);
	range = ranges_find_near(&dwarf->unlisted, address, MEMO_HINT(memo, unlisted));
	return (struct claims){ &dwarf->unlisted, range, address };
}

// Each unit that had a copy of an inline function may claim the one that the linker kept. That one
// came from the first of them.
static uint32_t first_claimant(struct claims claims)
{
	uint32_t first = NONE;
	for_each_claim(range, claims)
		first = MIN(first, range->value);
	return first;
}

static struct unit *open_unit(struct dwarf *dwarf, uint32_t index)
{
	if (index == NONE)
		return NULL;
	if (!dwarf->units.at[index].unit)
		dwarf_note_new_unit(dwarf);
	return dwarf_open_unit(dwarf, &dwarf->units.at[index]);
}

static size_t frames_in_unit(struct unit *unit, uint64_t address, unsigned wanted,
			     struct source_frame *frames, struct dwarf_memo *memo)
{
	if (!unit)
		return 0;
	size_t count = unit_frames_at(unit, address, wanted, frames, memo);
	if (!count)
		frames[0] = (struct source_frame){ 0 };
	// Assembly has lines but no functions.
	bool has_place = wanted & DWARF_LINES &&
			 unit_place_at(unit, address, MEMO_HINT(memo, row), &frames[0]);
	return count ? count : has_place;
}

size_t dwarf_frames_at(struct dwarf *dwarf, uint64_t address, unsigned wanted,
		       struct source_frame *frames, struct dwarf_memo *memo)
{
	struct claims claims = claims_to(dwarf, address, memo);
	uint32_t first = first_claimant(claims);
	size_t count = frames_in_unit(open_unit(dwarf, first), address, wanted, frames, memo);
	if (count)
		return count;
	for_each_claim(range, claims)
		if (!count && range->value != first)
			count = frames_in_unit(open_unit(dwarf, range->value), address, wanted,
					       frames, memo);
	return count;
}

bool dwarf_callee_at(struct dwarf *dwarf, uint64_t return_address, unsigned wanted,
		     struct source_frame *callee)
{
	struct unit *unit =
		open_unit(dwarf, first_claimant(claims_to(dwarf, return_address - 1, NULL)));
	return unit && unit_callee_at(unit, return_address, wanted, callee);
}

bool dwarf_has_twins_at(struct dwarf *dwarf, uint64_t address, unsigned most_units)
{
	struct claims claims = claims_to(dwarf, address, NULL);
	if (!claims.first || !ranges_find_next(claims.units, claims.first, address))
		return false;
	struct source_frame first = { 0 };
	for_each_claim(range, claims) {
		struct unit *unit = most_units-- ? open_unit(dwarf, range->value) : NULL;
		if (!unit)
			break;
		if (unit_has_twin_at(unit, address, &first))
			return true;
	}
	return false;
}
