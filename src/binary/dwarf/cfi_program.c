// Running call frame instructions up to an address.
#include "binary/dwarf/cfi.h"

// Compilers remember one state at a time; hand-written code, a few.
#define MAX_REMEMBERED_STATES 16

enum {
	DW_CFA_nop = 0x00,
	DW_CFA_set_loc = 0x01,
	DW_CFA_advance_loc1 = 0x02,
	DW_CFA_advance_loc2 = 0x03,
	DW_CFA_advance_loc4 = 0x04,
	DW_CFA_offset_extended = 0x05,
	DW_CFA_restore_extended = 0x06,
	DW_CFA_undefined = 0x07,
	DW_CFA_same_value = 0x08,
	DW_CFA_register = 0x09,
	DW_CFA_remember_state = 0x0a,
	DW_CFA_restore_state = 0x0b,
	DW_CFA_def_cfa = 0x0c,
	DW_CFA_def_cfa_register = 0x0d,
	DW_CFA_def_cfa_offset = 0x0e,
	DW_CFA_def_cfa_expression = 0x0f,
	DW_CFA_expression = 0x10,
	DW_CFA_offset_extended_sf = 0x11,
	DW_CFA_def_cfa_sf = 0x12,
	DW_CFA_def_cfa_offset_sf = 0x13,
	DW_CFA_val_offset = 0x14,
	DW_CFA_val_offset_sf = 0x15,
	DW_CFA_val_expression = 0x16,
	DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c,
	DW_CFA_AARCH64_negate_ra_state = 0x2d,
	DW_CFA_GNU_args_size = 0x2e,
	DW_CFA_GNU_negative_offset_extended = 0x2f,
	// These three hold an operand in their low six bits.
	DW_CFA_advance_loc = 0x40,
	DW_CFA_offset = 0x80,
	DW_CFA_restore = 0xc0,
	OPERAND_MASK = 0x3f,
};

struct interpreter {
	const struct cfi *cfi;
	const struct fde *fde;
	struct cursor code;
	uint64_t location;
	struct cfi_row *row;
	const struct cfi_row *initial; // NULL while the CIE's instructions run
	struct cfi_rule ignored;
	size_t remembered_count;
	struct cfi_row remembered[MAX_REMEMBERED_STATES];
};

static struct cfi_rule *rule_for(struct interpreter *in, uint64_t column)
{
	return column < CFI_COLUMNS ? &in->row->registers[column] : &in->ignored;
}

static int32_t narrowed(struct interpreter *in, uint64_t value)
{
	if ((int64_t)value != (int32_t)value)
		cursor_fail(&in->code);
	return (int32_t)value;
}

static int32_t factored(struct interpreter *in, uint64_t offset)
{
	return narrowed(in, offset * in->fde->data_alignment);
}

static void set_rule(struct cfi_rule *rule, enum cfi_rule_kind kind, int32_t value)
{
	*rule = (struct cfi_rule){ .kind = kind, .value = value };
}

static void take_expression(struct interpreter *in, struct cfi_rule *rule, enum cfi_rule_kind kind)
{
	struct bytes code = take_bytes(&in->code, take_uleb(&in->code));
	*rule = (struct cfi_rule){ code.at, narrowed(in, code.size), 0, kind };
}

static void take_register(struct interpreter *in, struct cfi_rule *rule)
{
	uint64_t column = take_uleb(&in->code);
	rule->kind = CFI_IN_REGISTER;
	rule->column = MIN(column, UINT16_MAX);
}

static void restore_rule(struct interpreter *in, uint64_t column)
{
	if (column < CFI_COLUMNS)
		in->row->registers[column] =
			in->initial ? in->initial->registers[column] : (struct cfi_rule){ 0 };
}

// The instructions whose first operand is a register.
static void run_register_rule(struct interpreter *in, uint8_t opcode)
{
	struct cursor *c = &in->code;
	uint64_t column = take_uleb(c);
	struct cfi_rule *rule = rule_for(in, column);
	switch (opcode) {
	case DW_CFA_offset_extended:
		return set_rule(rule, CFI_AT_OFFSET, factored(in, take_uleb(c)));
	case DW_CFA_offset_extended_sf:
		return set_rule(rule, CFI_AT_OFFSET, factored(in, take_sleb(c)));
	case DW_CFA_GNU_negative_offset_extended:
		return set_rule(rule, CFI_AT_OFFSET, factored(in, -take_uleb(c)));
	case DW_CFA_val_offset:
		return set_rule(rule, CFI_IS_OFFSET, factored(in, take_uleb(c)));
	case DW_CFA_val_offset_sf:
		return set_rule(rule, CFI_IS_OFFSET, factored(in, take_sleb(c)));
	case DW_CFA_restore_extended:
		return restore_rule(in, column);
	case DW_CFA_undefined:
		return set_rule(rule, CFI_UNDEFINED, 0);
	case DW_CFA_same_value:
		return set_rule(rule, CFI_SAME_VALUE, 0);
	case DW_CFA_register:
		rule->value = 0;
		return take_register(in, rule);
	case DW_CFA_expression:
		return take_expression(in, rule, CFI_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return take_expression(in, rule, CFI_IS_EXPRESSION);
	default:
		return cursor_fail(c);
	}
}

// While an expression gives the CFA, `value` is its length and must stay so.
static void set_cfa_offset(struct interpreter *in, int32_t offset)
{
	in->row->cfa_offset = offset;
	if (in->row->cfa.kind != CFI_IS_EXPRESSION)
		in->row->cfa.value = offset;
}

static void remember_state(struct interpreter *in)
{
	if (in->remembered_count == MAX_REMEMBERED_STATES)
		cursor_fail(&in->code);
	else
		in->remembered[in->remembered_count++] = *in->row;
}

static void restore_state(struct interpreter *in)
{
	if (in->remembered_count)
		*in->row = in->remembered[--in->remembered_count];
	else
		cursor_fail(&in->code);
}

static void run_long_instruction(struct interpreter *in, uint8_t opcode)
{
	struct cursor *c = &in->code;
	switch (opcode) {
	case DW_CFA_nop:
		break;
	case DW_CFA_set_loc:
		in->location = cfi_take_pointer(in->cfi, c, in->fde->pointer_encoding);
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		in->location += take_uint(c, 1U << (opcode - DW_CFA_advance_loc1)) *
				in->fde->code_alignment;
		break;
	case DW_CFA_remember_state:
		remember_state(in);
		break;
	case DW_CFA_restore_state:
		restore_state(in);
		break;
	case DW_CFA_def_cfa:
		take_register(in, &in->row->cfa);
		set_cfa_offset(in, narrowed(in, take_uleb(c)));
		break;
	case DW_CFA_def_cfa_sf:
		take_register(in, &in->row->cfa);
		set_cfa_offset(in, factored(in, take_sleb(c)));
		break;
	case DW_CFA_def_cfa_register: // hand-written code has this after an expression too
		take_register(in, &in->row->cfa);
		set_cfa_offset(in, in->row->cfa_offset);
		break;
	case DW_CFA_def_cfa_offset:
		set_cfa_offset(in, narrowed(in, take_uleb(c)));
		break;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(in, factored(in, take_sleb(c)));
		break;
	case DW_CFA_def_cfa_expression:
		take_expression(in, &in->row->cfa, CFI_IS_EXPRESSION);
		break;
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_AARCH64_negate_ra_state_with_pc:
		break; // the unwinder takes the signature off every return address
	case DW_CFA_GNU_args_size:
		take_uleb(c);
		break;
	default:
		run_register_rule(in, opcode);
	}
}

static bool run(struct interpreter *in, struct cursor code, uint64_t address)
{
	in->code = code;
	while (in->code.left && in->location <= address) {
		uint8_t opcode = take_u8(&in->code), operand = opcode & OPERAND_MASK;
		if (opcode < DW_CFA_advance_loc)
			run_long_instruction(in, opcode);
		else if (opcode < DW_CFA_offset)
			in->location += operand * in->fde->code_alignment;
		else if (opcode < DW_CFA_restore)
			set_rule(rule_for(in, operand), CFI_AT_OFFSET,
				 factored(in, take_uleb(&in->code)));
		else
			restore_rule(in, operand);
	}
	return !in->code.failed;
}

bool cfi_row_at(const struct cfi *cfi, const struct fde *fde, uint64_t address, struct cfi_row *row)
{
	struct interpreter in; // too large to zero for every row
	in.cfi = cfi;
	in.fde = fde;
	in.location = fde->start;
	in.row = row;
	in.initial = NULL;
	in.remembered_count = 0;
	*row = (struct cfi_row){ .return_column = fde->return_column,
				 .is_signal_frame = fde->is_signal_frame };
	if (fde->return_column >= CFI_COLUMNS || !run(&in, fde->initial_instructions, address))
		return false;
	const struct cfi_row initial = *row;
	in.initial = &initial;
	return run(&in, fde->instructions, address) && row->cfa.kind != CFI_UNSPECIFIED;
}
