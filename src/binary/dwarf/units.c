// The list of a file's units, and opening those that are needed.
#include "base/sorted.h"
#include "base/table.h"
#include "binary/dwarf/unit.h"

// False for a unit that can hold no code, or that we cannot read.
static bool take_unit_header(struct cursor *body, struct unit_header *header)
{
	struct encoding *encoding = &header->encoding;
	uint16_t version = take_u16(body);
	uint8_t kind = DW_UT_compile;
	encoding->version = version;
	if (version >= 5) {
		kind = take_u8(body);
		encoding->address_size = take_u8(body);
	}
	header->abbrev_offset = take_uint(body, encoding->offset_size);
	if (version < 5)
		encoding->address_size = take_u8(body);
	if (kind == DW_UT_skeleton || kind == DW_UT_split_compile)
		header->split_id = take_u64(body);
	header->size = header->bytes.size - body->left;
	return !body->failed && version >= 2 && version <= 5 && kind != DW_UT_type &&
	       kind != DW_UT_split_type &&
	       (encoding->address_size == 4 || encoding->address_size == 8);
}

static bool have_same_abbrevs(const struct unit_header *a, const struct unit_header *b)
{
	return a->abbrev_offset == b->abbrev_offset &&
	       memcmp(&a->encoding, &b->encoding, sizeof a->encoding) == 0;
}

static void find_shared_abbrevs(struct dwarf *dwarf)
{
	CLEANUP(table_free) struct table owners = { 0 };
	vec_for_each(header, &dwarf->units) {
		uint64_t hash = hash_u64(header->abbrev_offset);
		table_for_each_match(index, &owners, hash)
			if (have_same_abbrevs(header, &dwarf->units.at[index]))
				header->abbrevs_owner = dwarf->units.at[index].abbrevs_owner =
					index;
		if (header->abbrevs_owner == NONE &&
		    !table_add(&owners, hash, header - dwarf->units.at))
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
		struct unit_header header = { .offset = info.size - c.left, .abbrevs_owner = NONE };
		dwarf_drop_pages_before(dwarf, header.offset, &kept);
		struct cursor body = take_dwarf_block(&c, &header.encoding.offset_size);
		header.bytes = bytes_slice(info, header.offset, info.size - c.left - header.offset);
		if (!meter_add(&meter, sizeof header + sizeof(struct unit)) ||
		    (take_unit_header(&body, &header) && !vec_push(&dwarf->units, header)))
			break;
	}
	find_shared_abbrevs(dwarf);
	once_end(&dwarf->units_once);
}

struct unit_header *dwarf_find_unit(const struct dwarf *dwarf, uint64_t offset)
{
	size_t count = vec_count_up_to(&dwarf->units, offset);
	struct unit_header *header = count ? &dwarf->units.at[count - 1] : NULL;
	return header && offset - header->offset < header->bytes.size ? header : NULL;
}

static struct unit unit_from(struct dwarf *dwarf, const struct unit_header *header)
{
	return (struct unit){
		.offset = header->offset,
		.dwarf = dwarf,
		.bytes = header->bytes,
		.abbrev_offset = header->abbrev_offset,
		.split_id = header->split_id,
		.header_size = header->size,
		.encoding = header->encoding,
	};
}

// It need not be open yet.
static struct unit *unit_of(struct dwarf *dwarf, struct unit_header *header)
{
	struct unit *seen = header->unit, *mine = seen ? NULL : NEW(struct unit);
	if (!mine)
		return seen;
	*mine = unit_from(dwarf, header);
	if (atomic_compare_exchange_strong(&header->unit, &seen, mine))
		return mine;
	free(mine);
	return seen;
}

// As far as the one with code `last`, unless that is 0.
static void read_abbrevs(struct unit *unit, uint64_t last)
{
	abbrevs_parse(&unit->abbrevs, dwarf_cursor(unit->dwarf, DEBUG_ABBREV, unit->abbrev_offset),
		      unit->encoding, last, unit_budget(unit));
}

// Gives `unit` the abbreviations of the one at `index`, which may be itself.
static void take_abbrevs_of(struct unit *unit, uint32_t index)
{
	struct unit *owner = unit_of(unit->dwarf, &unit->dwarf->units.at[index]);
	if (owner && once_begin(&owner->abbrevs_once)) {
		read_abbrevs(owner, 0);
		once_end(&owner->abbrevs_once);
	}
	if (owner && owner != unit) {
		unit->abbrevs = owner->abbrevs;
		unit->borrows_abbrevs = true;
	}
}

struct unit *dwarf_open_unit(struct dwarf *dwarf, struct unit_header *header)
{
	struct unit *unit = unit_of(dwarf, header);
	if (unit && once_begin(&unit->opened)) {
		struct entry root;
		METER(meter, unit_budget(unit));
		take_abbrevs_of(unit, header->abbrevs_owner == NONE ? header - dwarf->units.at
								    : header->abbrevs_owner);
		unit_read_root(unit, &root, &meter);
		once_end(&unit->opened);
	}
	return unit;
}

void dwarf_add_unit_ranges(struct dwarf *dwarf, const struct unit_header *header,
			   struct ranges *ranges)
{
	struct unit unit = unit_from(dwarf, header);
	struct cursor c = unit_cursor(&unit, unit.header_size);
	struct entry root;
	METER(meter, unit_budget(&unit));
	if (header->abbrevs_owner == NONE)
		read_abbrevs(&unit, take_uleb(&c));
	else
		take_abbrevs_of(&unit, header->abbrevs_owner);
	if (unit_read_root(&unit, &root, &meter))
		entry_add_ranges(&unit, &root, ranges, header - dwarf->units.at, &meter);
	if (!unit.borrows_abbrevs)
		abbrevs_free(&unit.abbrevs);
}

void unit_free(struct unit *unit)
{
	if (!unit)
		return;
	if (!unit->borrows_abbrevs)
		abbrevs_free(&unit->abbrevs);
	for (enum scan scan = 0; scan < SCAN_COUNT; scan++)
		functions_free(unit->functions[scan].found);
	if (unit->split)
		dwarf_free(unit->split->dwarf);
	line_table_free(unit->lines);
	line_table_free(unit->files);
	outline_free(unit->outline);
	free(unit);
}
