#include "binary/dwarf/form.h"

int form_size(uint32_t form, struct encoding encoding)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_flag:
	case DW_FORM_ref1:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return encoding.address_size;
	case DW_FORM_ref_addr:
		return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_sec_offset:
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return encoding.offset_size;
	default:
		return FORM_SIZE_VARIES;
	}
}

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
