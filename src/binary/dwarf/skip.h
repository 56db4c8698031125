// Stepping over the entries of a unit.
#pragma once

#include "binary/dwarf/unit.h"

static inline struct attribute take_step(const struct unit *unit, struct cursor *c,
					 const struct abbrev_step *step)
{
	struct attribute attribute = { .form = step->form };
	if (step->size == 4)
		attribute.number = take_u32(c);
	else if (step->size == 1)
		attribute.number = take_u8(c);
	else if (step->size > 0 && step->size <= 8)
		attribute.number = take_uint(c, step->size);
	else if (step->form == DW_FORM_implicit_const)
		attribute.number = step->implicit_value;
	else if (step->form == DW_FORM_flag_present)
		attribute.number = 1;
	else
		attribute = take_attribute(c, step->form, unit->encoding);
	return attribute;
}

// As take_entry(), but quicker, as only the slots in the mask are sure to be filled in.
static inline void take_slots(const struct unit *unit, struct cursor *c,
			      const struct abbrev *abbrev, uint32_t slots, struct entry *entry)
{
	entry->abbrev = abbrev;
	uint64_t pending = 0;
	const struct abbrev_step *step = &unit->abbrevs.steps.at[abbrev->first_step];
	for (uint32_t left = abbrev->step_count; left; left--, step++) {
		pending += step->skip;
		if (step->size >= 0 && !(slots >> step->slot & 1)) {
			pending += step->size;
			continue;
		}
		cursor_skip(c, pending);
		pending = 0;
		entry->attributes[step->slot] = take_step(unit, c, step);
	}
	cursor_skip(c, pending + abbrev->skip_after);
}

// Jumps over an entry's children if the compiler said where they end.
static inline bool skip_children(const struct unit *unit, struct cursor *c,
				 const struct entry *entry)
{
	const struct attribute *sibling = &entry->attributes[SLOT_SIBLING];
	uint64_t here = unit->bytes.size - c->left;
	if (!entry_has(entry, SLOT_SIBLING) || sibling->form == DW_FORM_ref_addr ||
	    sibling->number < here)
		return false;
	cursor_skip(c, sibling->number - here);
	return true;
}

static inline void skip_attributes(const struct unit *unit, struct cursor *c,
				   const struct abbrev *abbrev)
{
	if (abbrev->fixed_size != NONE)
		return cursor_skip(c, abbrev->fixed_size);
	const struct abbrev_step *step = &unit->abbrevs.steps.at[abbrev->first_step];
	for (uint32_t left = abbrev->step_count; left; left--, step++) {
		cursor_skip(c, step->skip + MAX(step->size, 0));
		if (step->form == DW_FORM_exprloc)
			cursor_skip(c, take_uleb(c));
		else if (step->size == FORM_SIZE_VARIES)
			take_attribute(c, step->form, unit->encoding);
	}
	cursor_skip(c, abbrev->skip_after);
}

// Steps over an entry that is of no interest; true if its children come next.
static inline bool skip_entry(const struct unit *unit, struct cursor *c,
			      const struct abbrev *abbrev, bool want_children)
{
	if (want_children || !(abbrev->slots & 1U << SLOT_SIBLING)) {
		skip_attributes(unit, c, abbrev);
		return abbrev->has_children;
	}
	struct entry entry;
	take_slots(unit, c, abbrev, 1U << SLOT_SIBLING, &entry);
	return !skip_children(unit, c, &entry) && abbrev->has_children;
}
