// Attribute values: how each form is stored.
#pragma once

#include "base/cursor.h"
#include "binary/dwarf/constants.h"

// What the sizes of forms depend on.
struct encoding {
	uint8_t version, address_size, offset_size;
};

struct attribute {
	uint32_t form;
	union {
		uint64_t number;    // a constant, offset, index or address, as the form says
		const char *string; // of DW_FORM_string
	};
};

#define FORM_SIZE_VARIES (-1)

int form_size(uint32_t form, struct encoding encoding);
// Blocks are stepped over. An unknown form fails the cursor.
struct attribute take_attribute(struct cursor *c, uint32_t form, struct encoding encoding);

// The body of a unit, a line program or a call frame entry. Its length tells the size of offsets.
static inline struct cursor take_dwarf_block(struct cursor *c, uint8_t *offset_size)
{
	uint64_t length = take_u32(c);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	return take_cursor(c, length == UINT32_MAX ? take_u64(c) : length);
}
