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

#define FORM_COUNT (DW_FORM_addrx4 + 1) // of the standard's

// What a value takes, if that is fixed. A switch would guess wrong for nearly every attribute.
extern const struct form_layout {
	bool is_fixed;
	uint8_t bytes, addresses, offsets;
} form_layouts[FORM_COUNT];

static inline int form_size(uint32_t form, struct encoding encoding)
{
	if (unlikely(form >= FORM_COUNT))
		return form == DW_FORM_GNU_ref_alt || form == DW_FORM_GNU_strp_alt
			       ? encoding.offset_size
			       : FORM_SIZE_VARIES;
	if (unlikely(encoding.version == 2) && form == DW_FORM_ref_addr)
		return encoding.address_size;
	struct form_layout layout = form_layouts[form];
	int size = layout.bytes + layout.addresses * encoding.address_size +
		   layout.offsets * encoding.offset_size;
	return layout.is_fixed ? size : FORM_SIZE_VARIES;
}

// Blocks are stepped over. An unknown form fails the cursor.
struct attribute take_attribute(struct cursor *c, uint32_t form, struct encoding encoding);

// The body of a unit, a line program or a call frame entry. Its length tells the size of offsets.
static inline struct cursor take_dwarf_block(struct cursor *c, uint8_t *offset_size)
{
	uint64_t length = take_u32(c);
	*offset_size = length == UINT32_MAX ? 8 : 4;
	return take_cursor(c, length == UINT32_MAX ? take_u64(c) : length);
}
