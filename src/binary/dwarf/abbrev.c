#include "binary/dwarf/abbrev.h"

#include "base/sorted.h"
#include "binary/dwarf/trim.h"

// Of attributes in an entry that we read, or whose size varies.
#define MAX_STEPS 256
// Of abbreviations in a unit that has code.
#define USUAL_COUNT ((size_t)64)
// Two bytes make a step, and five an abbreviation.
#define COST_PER_BYTE 8

// These are read only of functions, and of classes with no name: each slot that is read makes an
// entry slower to step over.
#define DEFINING_SLOTS                                                                           \
	(1U << SLOT_EXTERNAL | 1U << SLOT_INLINE | 1U << SLOT_DECL_FILE | 1U << SLOT_DECL_LINE | \
	 1U << SLOT_DECL_COLUMN)

static enum slot slot_of_extension(uint64_t attribute)
{
	switch (attribute) {
	case DW_AT_MIPS_linkage_name:
		return SLOT_LINKAGE_NAME;
	case DW_AT_GNU_addr_base:
		return SLOT_ADDR_BASE;
	case DW_AT_GNU_ranges_base:
		return SLOT_RANGES_BASE;
	case DW_AT_GNU_dwo_name:
		return SLOT_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return SLOT_DWO_ID;
	default:
		return SLOT_IGNORED;
	}
}

static enum slot slot_of(const struct abbrev *abbrev, uint64_t attribute)
{
	static const uint8_t slots[128] = {
		[DW_AT_sibling] = SLOT_SIBLING,
		[DW_AT_name] = SLOT_NAME,
		[DW_AT_linkage_name] = SLOT_LINKAGE_NAME,
		[DW_AT_low_pc] = SLOT_LOW_PC,
		[DW_AT_high_pc] = SLOT_HIGH_PC,
		[DW_AT_ranges] = SLOT_RANGES,
		[DW_AT_abstract_origin] = SLOT_ORIGIN,
		[DW_AT_specification] = SLOT_ORIGIN,
		[DW_AT_call_file] = SLOT_CALL_FILE,
		[DW_AT_call_line] = SLOT_CALL_LINE,
		[DW_AT_call_column] = SLOT_CALL_COLUMN,
		[DW_AT_stmt_list] = SLOT_STMT_LIST,
		[DW_AT_comp_dir] = SLOT_COMP_DIR,
		[DW_AT_str_offsets_base] = SLOT_STR_OFFSETS_BASE,
		[DW_AT_addr_base] = SLOT_ADDR_BASE,
		[DW_AT_rnglists_base] = SLOT_RNGLISTS_BASE,
		[DW_AT_dwo_name] = SLOT_DWO_NAME,
		[DW_AT_language] = SLOT_LANGUAGE,
		[DW_AT_external] = SLOT_EXTERNAL,
		[DW_AT_inline] = SLOT_INLINE,
		[DW_AT_decl_file] = SLOT_DECL_FILE,
		[DW_AT_decl_line] = SLOT_DECL_LINE,
		[DW_AT_decl_column] = SLOT_DECL_COLUMN,
	};
	enum slot slot =
		attribute < ARRAY_SIZE(slots) ? slots[attribute] : slot_of_extension(attribute);
	bool is_class = abbrev->tag == DW_TAG_structure_type || abbrev->tag == DW_TAG_class_type;
	bool is_defining = abbrev->tag == DW_TAG_subprogram ||
			   (is_class && !(abbrev->slots & 1U << SLOT_NAME));
	return (is_defining ? 0 : DEFINING_SLOTS) >> slot & 1 ? SLOT_IGNORED : slot;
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
			.implicit_value = form == DW_FORM_implicit_const
						  ? take_sleb(c)
						  : form == DW_FORM_flag_present,
		};
		bool varies = step.size == FORM_SIZE_VARIES;
		abbrev->fixed_size = varies || abbrev->fixed_size == NONE
					     ? NONE
					     : abbrev->fixed_size + step.size;
		abbrev->ends_in_sibling = attribute == DW_AT_sibling && form == DW_FORM_ref4;
		// Repeats that take no bytes would make each byte of a unit cost many steps.
		bool is_repeat = (step.size == 0) & abbrev->slots >> step.slot;
		bool is_step = ((step.slot != SLOT_IGNORED) | varies) & !is_repeat;
		// No branch could guess which attributes are steps, so each is stored, to be
		// overwritten if it is none.
		if ((abbrev->step_count += is_step) > MAX_STEPS || !vec_reserve(&abbrevs->steps, 1))
			return false;
		abbrevs->steps.at[abbrevs->steps.count] = step;
		abbrevs->steps.count += is_step;
		abbrev->slots |= (uint32_t)is_step << step.slot;
		abbrev->skip_after = (abbrev->skip_after + step.size) * !is_step;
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
	vec_trim(&abbrevs->all);
	vec_trim(&abbrevs->steps);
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
