// Reading a unit's entries and stepping over them, which is most of the work of making its tables.
//
// A cursor stays in registers only if no function is handed its address. So all of this is inlined,
// and what is rare is given a copy.
#pragma once

#include <endian.h>

#include "binary/dwarf/unit.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

// As cursor_skip(), without its test for a size of 0, which no branch could guess here.
static ALWAYS_INLINE void step_over(struct cursor *c, uint64_t size)
{
	if (cursor_has(c, size)) {
		c->at += size;
		c->left -= size;
	}
}

// The layout of the next entry. NULL ends a list of children, or, with the cursor failed, the unit.
static ALWAYS_INLINE const struct abbrev *take_abbrev(const struct unit *unit, struct cursor *c)
{
	uint64_t code = take_uleb(c);
	const struct abbrev *abbrev = code ? abbrevs_find(&unit->abbrevs, code) : NULL;
	if (unlikely(code && !abbrev))
		cursor_fail(c);
	return abbrev;
}

static ALWAYS_INLINE struct attribute take_any_form(const struct unit *unit, struct cursor *c,
						    uint32_t form)
{
	struct cursor copy = *c;
	struct attribute attribute = take_attribute(&copy, form, unit->encoding);
	*c = copy;
	return attribute;
}

// Little-endian numbers of all sizes are read alike, as part of a word.
static ALWAYS_INLINE struct attribute take_step(const struct unit *unit, struct cursor *c,
						const struct abbrev_step *step)
{
	struct attribute attribute = { .form = step->form };
	step_over(c, step->skip);
	unsigned size = (uint8_t)step->size;
	if (likely(size <= sizeof(uint64_t) && c->left >= sizeof(uint64_t) &&
		   c->swap == HOST_IS_BIG_ENDIAN)) {
		uint64_t word = le64toh(*(const unaligned_u64 *)c->at);
		attribute.number = word & ~(UINT64_MAX << 4 * size << 4 * size);
		step_over(c, size);
	} else {
		attribute = take_any_form(unit, c, step->form);
	}
	attribute.number |= step->implicit_value;
	return attribute;
}

static ALWAYS_INLINE void take_entry(const struct unit *unit, struct cursor *c,
				     const struct abbrev *abbrev, struct entry *entry)
{
	entry->abbrev = abbrev;
	const struct abbrev_step *steps = unit->abbrevs.steps.at;
	for (size_t i = abbrev->first_step, end = i + abbrev->step_count; i < end; i++)
		entry->attributes[steps[i].slot] = take_step(unit, c, &steps[i]);
	step_over(c, abbrev->skip_after);
}

// False if that would go backwards.
static ALWAYS_INLINE bool skip_to(const struct unit *unit, struct cursor *c, uint64_t offset)
{
	uint64_t here = unit->bytes.size - c->left;
	if (offset >= here)
		step_over(c, offset - here);
	return offset >= here;
}

// Jumps over an entry's children if the compiler said where they end.
static ALWAYS_INLINE bool skip_children(const struct unit *unit, struct cursor *c,
					const struct entry *entry)
{
	const struct attribute *sibling = &entry->attributes[SLOT_SIBLING];
	return entry_has(entry, SLOT_SIBLING) && sibling->form != DW_FORM_ref_addr &&
	       skip_to(unit, c, sibling->number);
}

// Stops `short_by` bytes before their end, which have to be of attributes with a fixed size.
static ALWAYS_INLINE void skip_attributes(const struct unit *unit, struct cursor *c,
					  const struct abbrev *abbrev, size_t short_by)
{
	if (abbrev->fixed_size != NONE)
		return step_over(c, abbrev->fixed_size - short_by);
	uint64_t pending = 0;
	const struct abbrev_step *step = &unit->abbrevs.steps.at[abbrev->first_step];
	for (uint32_t left = abbrev->step_count; left; left--, step++) {
		pending += step->skip + MAX(step->size, 0);
		if (step->size != FORM_SIZE_VARIES)
			continue;
		step_over(c, pending);
		pending = 0;
		if (step->form == DW_FORM_exprloc)
			step_over(c, take_uleb(c));
		else
			take_any_form(unit, c, step->form);
	}
	step_over(c, pending + abbrev->skip_after - short_by);
}

// Steps over an entry that is of no interest; true if its children come next.
static ALWAYS_INLINE bool skip_entry(const struct unit *unit, struct cursor *c,
				     const struct abbrev *abbrev, bool want_children)
{
	if (want_children || !(abbrev->slots & 1U << SLOT_SIBLING)) {
		skip_attributes(unit, c, abbrev, 0);
		return abbrev->has_children;
	}
	if (likely(abbrev->ends_in_sibling)) {
		skip_attributes(unit, c, abbrev, sizeof(uint32_t));
		return !skip_to(unit, c, take_u32(c)) && abbrev->has_children;
	}
	struct entry entry;
	take_entry(unit, c, abbrev, &entry);
	return !skip_children(unit, c, &entry) && abbrev->has_children;
}
