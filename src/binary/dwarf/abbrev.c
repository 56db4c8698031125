#include "binary/dwarf/abbrev.h"

#include "base/sorted.h"

// Of attributes in an entry that we read, or whose size varies.
#define MAX_STEPS 256
// Of abbreviations in a unit that has code.
#define USUAL_COUNT ((size_t)64)
// Two bytes make a step, and five an abbreviation.
#define COST_PER_BYTE 8

// Each slot that is read makes an entry slower to step over.
static enum slot if_defining(const struct abbrev *abbrev, enum slot slot)
{
	bool is_class = abbrev->tag == DW_TAG_structure_type || abbrev->tag == DW_TAG_class_type;
	return abbrev->tag == DW_TAG_subprogram || (is_class && !(abbrev->slots & 1U << SLOT_NAME))
		       ? slot
		       : SLOT_IGNORED;
}

static enum slot slot_of(const struct abbrev *abbrev, uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_language:
		return SLOT_LANGUAGE;
	case DW_AT_external:
		return if_defining(abbrev, SLOT_EXTERNAL);
	case DW_AT_inline:
		return if_defining(abbrev, SLOT_INLINE);
	case DW_AT_decl_file:
		return if_defining(abbrev, SLOT_DECL_FILE);
	case DW_AT_decl_line:
		return if_defining(abbrev, SLOT_DECL_LINE);
	case DW_AT_decl_column:
		return if_defining(abbrev, SLOT_DECL_COLUMN);
	case DW_AT_sibling:
		return SLOT_SIBLING;
	case DW_AT_name:
		return SLOT_NAME;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return SLOT_LINKAGE_NAME;
	case DW_AT_low_pc:
		return SLOT_LOW_PC;
	case DW_AT_high_pc:
		return SLOT_HIGH_PC;
	case DW_AT_ranges:
		return SLOT_RANGES;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
		return SLOT_ORIGIN;
	case DW_AT_call_file:
		return SLOT_CALL_FILE;
	case DW_AT_call_line:
		return SLOT_CALL_LINE;
	case DW_AT_call_column:
		return SLOT_CALL_COLUMN;
	case DW_AT_stmt_list:
		return SLOT_STMT_LIST;
	case DW_AT_comp_dir:
		return SLOT_COMP_DIR;
	case DW_AT_str_offsets_base:
		return SLOT_STR_OFFSETS_BASE;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return SLOT_ADDR_BASE;
	case DW_AT_rnglists_base:
		return SLOT_RNGLISTS_BASE;
	case DW_AT_GNU_ranges_base:
		return SLOT_RANGES_BASE;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return SLOT_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return SLOT_DWO_ID;
	default:
		return SLOT_IGNORED;
	}
}

static bool take_layout(struct abbrevs *abbrevs, struct cursor *c, struct encoding encoding,
			struct abbrev *abbrev)
{
	abbrev->tag = take_uleb(c);
	abbrev->has_children = take_u8(c);
	for (;;) {
		uint64_t attribute = take_uleb(c), form = take_uleb(c);
		if (!attribute || form > UINT16_MAX)
			return !c->failed && !form;
		struct abbrev_step step = {
			.skip = abbrev->skip_after,
			.form = form,
			.slot = slot_of(abbrev, attribute),
			.size = (int8_t)form_size(form, encoding),
			.implicit_value = form == DW_FORM_implicit_const ? take_sleb(c) : 0,
		};
		if (step.size == FORM_SIZE_VARIES)
			abbrev->fixed_size = NONE;
		else if (abbrev->fixed_size != NONE)
			abbrev->fixed_size += step.size;
		// Repeats that take no bytes would make each byte of a unit cost many steps.
		if (!step.size && abbrev->slots & 1U << step.slot)
			continue;
		if (step.slot == SLOT_IGNORED && step.size != FORM_SIZE_VARIES) {
			abbrev->skip_after += step.size;
			continue;
		}
		if (++abbrev->step_count > MAX_STEPS || !vec_push(&abbrevs->steps, step))
			return false;
		abbrev->slots |= 1U << step.slot;
		abbrev->skip_after = 0;
	}
}

void abbrevs_parse(struct abbrevs *abbrevs, struct cursor c, struct encoding encoding,
		   uint64_t last, struct dwarf_budget *budget)
{
	METER(meter, budget);
	if (!meter_add(&meter, last ? 0 : USUAL_COUNT * sizeof(struct abbrev) * 2))
		return;
	if (!last && !(vec_reserve(&abbrevs->all, USUAL_COUNT) &&
		       vec_reserve(&abbrevs->steps, 2 * USUAL_COUNT)))
		return;
	size_t size = c.left;
	for (bool goes_on = true; goes_on;) {
		size_t left = c.left;
		struct abbrev abbrev = { .code = take_uleb(&c),
					 .first_step = abbrevs->steps.count };
		abbrev.layout = size - c.left;
		goes_on = abbrev.code && take_layout(abbrevs, &c, encoding, &abbrev) &&
			  vec_push(&abbrevs->all, abbrev) && abbrev.code != last;
		goes_on &= meter_add(&meter, (left - c.left) * COST_PER_BYTE);
	}
	if (!vec_sort_by_key(&abbrevs->all))
		abbrevs->all.count = 0;
}

const struct abbrev *abbrevs_search(const struct abbrevs *abbrevs, uint64_t code)
{
	size_t count = vec_count_up_to(&abbrevs->all, code);
	return count && abbrevs->all.at[count - 1].code == code ? &abbrevs->all.at[count - 1]
								: NULL;
}

void abbrevs_free(struct abbrevs *abbrevs)
{
	vec_free(&abbrevs->all);
	vec_free(&abbrevs->steps);
}
