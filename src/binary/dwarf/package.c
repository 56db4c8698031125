// A .dwp file: the sections of many .dwo files joined, with an index of each unit's share of them.
#include "binary/dwarf/unit.h"

struct package_index {
	uint32_t version, column_count, slot_count;
	struct bytes ids, rows; // a hash table
	struct bytes columns, offsets, sizes;
	bool swap;
};

struct share {
	struct dwarf *package;
	struct {
		uint32_t offset, size;
	} parts[DEBUG_SECTION_COUNT];
};

static bool read_index(struct dwarf *package, struct package_index *index)
{
	struct cursor c = dwarf_cursor(package, DEBUG_CU_INDEX, 0), standard = c;
	// The GNU format, 2, has a longer version field than the standard's.
	index->version = take_u32(&c) == 2 ? 2 : take_u16(&standard);
	index->swap = c.swap;
	index->column_count = take_u32(&c);
	uint64_t cells = (uint64_t)take_u32(&c) * index->column_count;
	index->slot_count = take_u32(&c);
	index->ids = take_array(&c, index->slot_count, 8);
	index->rows = take_array(&c, index->slot_count, 4);
	index->columns = take_array(&c, index->column_count, 4);
	index->offsets = take_array(&c, cells, 4);
	index->sizes = take_array(&c, cells, 4);
	return !c.failed && (index->version == 2 || index->version == 5);
}

static uint64_t item(const struct package_index *index, struct bytes array, uint64_t number,
		     unsigned size)
{
	struct cursor c = cursor_over(array, index->swap);
	take_array(&c, number, size);
	return take_uint(&c, size);
}

// Rows count from 1; 0 if there is none.
static uint32_t find_row(const struct package_index *index, uint64_t id)
{
	uint32_t slot = id, stride = id >> 32 | 1;
	for (uint32_t tries = 0; tries < index->slot_count; tries++, slot += stride) {
		slot &= index->slot_count - 1;
		uint32_t row = item(index, index->rows, slot, 4);
		if (!row || item(index, index->ids, slot, 8) == id)
			return row;
	}
	return 0;
}

static enum dwarf_section section_of(const struct package_index *index, uint32_t column)
{
	switch (item(index, index->columns, column, 4)) {
	case DW_SECT_INFO:
		return DEBUG_INFO;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return index->version == 5 ? DEBUG_RNGLISTS : DEBUG_SECTION_COUNT;
	default:
		return DEBUG_SECTION_COUNT;
	}
}

static struct bytes load_share(void *context, enum dwarf_section section)
{
	struct share *share = context;
	struct bytes whole = dwarf_section(share->package, section);
	if (section == DEBUG_STR)
		return whole;
	return bytes_slice(whole, share->parts[section].offset, share->parts[section].size);
}

struct dwarf *package_open_unit(struct dwarf *package, uint64_t id)
{
	static const struct dwarf_file_ops ops = { .load_section = load_share, .close = free };
	struct package_index index;
	uint32_t row = read_index(package, &index) ? find_row(&index, id) : 0;
	struct share *share = row ? NEW(struct share) : NULL;
	if (!share)
		return NULL;
	share->package = package;
	for (uint32_t column = 0; column < index.column_count; column++) {
		enum dwarf_section section = section_of(&index, column);
		uint64_t cell = (uint64_t)(row - 1) * index.column_count + column;
		if (section == DEBUG_SECTION_COUNT)
			continue;
		share->parts[section].offset = item(&index, index.offsets, cell, 4);
		share->parts[section].size = item(&index, index.sizes, cell, 4);
	}
	return dwarf_new(&(struct dwarf_source){ &ops, share, package->source.swap,
						 .budget = package->source.budget });
}
