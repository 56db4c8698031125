#include "binary/dwarf/form.h"

const struct form_layout form_layouts[FORM_COUNT] = {
	[DW_FORM_flag_present] = { true },
	[DW_FORM_implicit_const] = { true },
	[DW_FORM_data1] = { true, .bytes = 1 },
	[DW_FORM_flag] = { true, .bytes = 1 },
	[DW_FORM_ref1] = { true, .bytes = 1 },
	[DW_FORM_strx1] = { true, .bytes = 1 },
	[DW_FORM_addrx1] = { true, .bytes = 1 },
	[DW_FORM_data2] = { true, .bytes = 2 },
	[DW_FORM_ref2] = { true, .bytes = 2 },
	[DW_FORM_strx2] = { true, .bytes = 2 },
	[DW_FORM_addrx2] = { true, .bytes = 2 },
	[DW_FORM_strx3] = { true, .bytes = 3 },
	[DW_FORM_addrx3] = { true, .bytes = 3 },
	[DW_FORM_data4] = { true, .bytes = 4 },
	[DW_FORM_ref4] = { true, .bytes = 4 },
	[DW_FORM_ref_sup4] = { true, .bytes = 4 },
	[DW_FORM_strx4] = { true, .bytes = 4 },
	[DW_FORM_addrx4] = { true, .bytes = 4 },
	[DW_FORM_data8] = { true, .bytes = 8 },
	[DW_FORM_ref8] = { true, .bytes = 8 },
	[DW_FORM_ref_sig8] = { true, .bytes = 8 },
	[DW_FORM_ref_sup8] = { true, .bytes = 8 },
	[DW_FORM_data16] = { true, .bytes = 16 },
	[DW_FORM_addr] = { true, .addresses = 1 },
	[DW_FORM_ref_addr] = { true, .offsets = 1 },
	[DW_FORM_strp] = { true, .offsets = 1 },
	[DW_FORM_line_strp] = { true, .offsets = 1 },
	[DW_FORM_sec_offset] = { true, .offsets = 1 },
	[DW_FORM_strp_sup] = { true, .offsets = 1 },
};

static void take_varying(struct cursor *c, struct attribute *attribute)
{
	switch (attribute->form) {
	case DW_FORM_string:
		attribute->string = take_string(c);
		break;
	case DW_FORM_sdata:
		attribute->number = take_sleb(c);
		break;
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		attribute->number = take_uleb(c);
		break;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		cursor_skip(c, take_uleb(c));
		break;
	case DW_FORM_block1:
		cursor_skip(c, take_u8(c));
		break;
	case DW_FORM_block2:
		cursor_skip(c, take_u16(c));
		break;
	case DW_FORM_block4:
		cursor_skip(c, take_u32(c));
		break;
	default:
		cursor_fail(c);
	}
}

struct attribute take_attribute(struct cursor *c, uint32_t form, struct encoding encoding)
{
	struct attribute attribute = { .form = form == DW_FORM_indirect ? take_uleb(c) : form };
	int size = form_size(attribute.form, encoding);
	if (size == FORM_SIZE_VARIES)
		take_varying(c, &attribute);
	else if (size && size <= 8)
		attribute.number = take_uint(c, size);
	else
		cursor_skip(c, size);
	return attribute;
}
