// The code that an entry covers: a pair of addresses, or a list in either of two formats.
#include "binary/dwarf/unit.h"

// Sorting takes as much room again.
#define COST_OF_RANGE (2 * sizeof(struct range))

struct collector {
	const struct unit *unit;
	struct ranges *ranges;
	uint32_t value;
	uint64_t base;
	struct meter *meter;
};

// Addresses need relocating, so they stay in the binary when a unit is split.
static const struct unit *in_binary(const struct unit *unit)
{
	return unit->skeleton ? unit->skeleton : unit;
}

static uint64_t indexed_address(const struct unit *unit, uint64_t index)
{
	unit = in_binary(unit);
	struct cursor c = dwarf_cursor(unit->dwarf, DEBUG_ADDR, unit->root.addr_base);
	take_array(&c, index, unit->encoding.address_size);
	return take_uint(&c, unit->encoding.address_size);
}

static bool is_indexed_address(uint32_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t unit_address(const struct unit *unit, struct attribute attribute)
{
	return is_indexed_address(attribute.form) ? indexed_address(unit, attribute.number)
						  : attribute.number;
}

static bool is_kept(const struct collector *to, uint64_t address)
{
	return dwarf_is_kept(in_binary(to->unit)->dwarf, address, to->unit->encoding.address_size);
}

static void add(const struct collector *to, uint64_t start, uint64_t end)
{
	if (is_kept(to, start))
		ranges_add(to->ranges, start, end, to->value);
}

static void add_from_base(const struct collector *to, uint64_t start, uint64_t end)
{
	if (to->base != UINT64_MAX)
		add(to, to->base + start, to->base + end);
}

// Offsets from a discarded base could reach up into real code.
static void set_base(struct collector *to, uint64_t base)
{
	to->base = is_kept(to, base) ? base : UINT64_MAX;
}

// Before DWARF 5.
static void read_old_list(struct collector *to, uint64_t offset)
{
	unsigned size = to->unit->encoding.address_size;
	if (to->unit->skeleton)
		offset += to->unit->skeleton->root.split_ranges_base;
	struct cursor c = dwarf_cursor(in_binary(to->unit)->dwarf, DEBUG_RANGES, offset);
	while (meter_add(to->meter, COST_OF_RANGE)) {
		uint64_t start = take_uint(&c, size), end = take_uint(&c, size);
		if (c.failed || (!start && !end))
			return;
		if (start == (size == 4 ? UINT32_MAX : UINT64_MAX))
			to->base = end ? (is_kept(to, end) ? end : UINT64_MAX) : 0;
		else
			add_from_base(to, start, end);
	}
}

static bool take_list_entry(struct collector *to, struct cursor *c)
{
	const struct unit *unit = to->unit;
	unsigned size = unit->encoding.address_size;
	uint64_t start;
	switch (take_u8(c)) {
	case DW_RLE_base_addressx:
		set_base(to, indexed_address(unit, take_uleb(c)));
		return true;
	case DW_RLE_base_address:
		set_base(to, take_uint(c, size));
		return true;
	case DW_RLE_startx_endx:
		start = indexed_address(unit, take_uleb(c));
		add(to, start, indexed_address(unit, take_uleb(c)));
		return true;
	case DW_RLE_startx_length:
		start = indexed_address(unit, take_uleb(c));
		add(to, start, start + take_uleb(c));
		return true;
	case DW_RLE_offset_pair:
		start = take_uleb(c);
		add_from_base(to, start, take_uleb(c));
		return true;
	case DW_RLE_start_end:
		start = take_uint(c, size);
		add(to, start, take_uint(c, size));
		return true;
	case DW_RLE_start_length:
		start = take_uint(c, size);
		add(to, start, start + take_uleb(c));
		return true;
	default:
		return false;
	}
}

static void read_list(struct collector *to, struct attribute list)
{
	const struct unit *unit = to->unit;
	uint64_t offset = list.number;
	if (list.form == DW_FORM_rnglistx) {
		struct cursor offsets =
			dwarf_cursor(unit->dwarf, DEBUG_RNGLISTS, unit->root.rnglists_base);
		take_array(&offsets, list.number, unit->encoding.offset_size);
		offset = unit->root.rnglists_base + take_uint(&offsets, unit->encoding.offset_size);
		if (offsets.failed)
			return;
	}
	struct cursor c = dwarf_cursor(unit->dwarf, DEBUG_RNGLISTS, offset);
	for (bool goes_on = true; goes_on;) {
		size_t left = c.left;
		goes_on = take_list_entry(to, &c);
		goes_on &= meter_add(to->meter, COST_OF_RANGE + left - c.left);
	}
}

void entry_add_ranges(const struct unit *unit, const struct entry *entry, struct ranges *ranges,
		      uint32_t value, struct meter *meter)
{
	struct collector to = { unit, ranges, value, in_binary(unit)->root.base_address, meter };
	if (entry_has(entry, SLOT_RANGES)) {
		if (unit->encoding.version >= 5)
			read_list(&to, entry->attributes[SLOT_RANGES]);
		else
			read_old_list(&to, entry->attributes[SLOT_RANGES].number);
	} else if (entry_has(entry, SLOT_LOW_PC) && entry_has(entry, SLOT_HIGH_PC)) {
		uint64_t start = unit_address(unit, entry->attributes[SLOT_LOW_PC]);
		struct attribute high = entry->attributes[SLOT_HIGH_PC];
		bool is_address = high.form == DW_FORM_addr || is_indexed_address(high.form);
		if (meter_add(meter, COST_OF_RANGE))
			add(&to, start,
			    is_address ? unit_address(unit, high) : start + high.number);
	}
}
