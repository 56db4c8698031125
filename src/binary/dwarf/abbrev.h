// Abbreviations: the layouts of a unit's entries, prepared so that entries are quick to step over.
#pragma once

#include "base/vec.h"
#include "binary/dwarf/budget.h"
#include "binary/dwarf/form.h"

// The attributes that we read.
enum slot {
	SLOT_IGNORED,
	SLOT_SIBLING,
	SLOT_NAME,
	SLOT_LINKAGE_NAME,
	SLOT_LOW_PC,
	SLOT_HIGH_PC,
	SLOT_RANGES,
	SLOT_ORIGIN, // the abstract origin, or else the specification
	SLOT_CALL_FILE,
	SLOT_CALL_LINE,
	SLOT_CALL_COLUMN,
	SLOT_STMT_LIST,
	SLOT_COMP_DIR,
	SLOT_STR_OFFSETS_BASE,
	SLOT_ADDR_BASE,
	SLOT_RNGLISTS_BASE,
	SLOT_RANGES_BASE,
	SLOT_DWO_NAME,
	SLOT_DWO_ID,
	SLOT_LANGUAGE,
	SLOT_EXTERNAL,
	SLOT_INLINE,
	SLOT_DECL_FILE,
	SLOT_DECL_LINE,
	SLOT_DECL_COLUMN,
	SLOT_COUNT,
};

// One attribute that we read or whose size varies, after the fixed-size ones that we ignore.
struct abbrev_step {
	uint32_t skip;
	uint16_t form;
	uint8_t slot;
	int8_t size;		// of the form, or FORM_SIZE_VARIES
	int64_t implicit_value; // of a form that takes no bytes, and else 0
};

struct abbrev {
	uint64_t code;
	uint32_t tag;
	uint32_t slots; // a bit for each that entries have
	uint32_t first_step, step_count;
	uint32_t skip_after; // ignored bytes after the last step
	uint32_t fixed_size; // of all attributes together, or NONE
	uint32_t layout;     // Its tag is this far into its unit's abbreviations.
	bool has_children;
	bool ends_in_sibling; // The last four bytes of an entry say where its children end.
};

struct abbrevs {
	VEC(struct abbrev) all; // by code
	VEC(struct abbrev_step) steps;
};

// Stops after the one with code `last`, unless that is 0. Keeps what comes before any damage.
void abbrevs_parse(struct abbrevs *abbrevs, struct cursor c, struct encoding encoding,
		   uint64_t last, struct dwarf_budget *budget);
void abbrevs_free(struct abbrevs *abbrevs);
const struct abbrev *abbrevs_search(const struct abbrevs *abbrevs, uint64_t code);

// NULL if there is none. Compilers count from 1, which spares the search.
static inline const struct abbrev *abbrevs_find(const struct abbrevs *abbrevs, uint64_t code)
{
	if (likely(code - 1 < abbrevs->all.count && abbrevs->all.at[code - 1].code == code))
		return &abbrevs->all.at[code - 1];
	return abbrevs_search(abbrevs, code);
}
