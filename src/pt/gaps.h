// Counting the gaps in a trace, and saying what the user can do about them.
#pragma once

#include "pt/decode/steps.h"

// A module whose code we lack, or else an address space that no process is known to have had.
struct culprit {
	const struct module *module;
	uint64_t cr3;
	uint64_t count; // of the times that the trace led there
};

// A zeroed one is empty.
struct gap_tally {
	uint64_t counts[GAP_CAUSE_COUNT];
	struct gap firsts[GAP_CAUSE_COUNT];
	VEC(struct culprit) culprits; // in order of first appearance
	struct table table;
};

static inline bool gap_is_for_want_of_code(const struct gap *gap)
{
	return gap->cause == GAP_UNMAPPED || gap->cause == GAP_NO_CODE ||
	       gap->cause == GAP_UNKNOWN_CR3 || gap->cause == GAP_AFTERMATH;
}

// A gap that is not new goes on from the last, and is looked at only for its culprit.
void gap_tally_add(struct gap_tally *tally, const struct gap *gap, bool is_new);
uint64_t gap_tally_errors(const struct gap_tally *tally);
void gap_tally_warn(const struct gap_tally *tally, const struct input *input);
void gap_tally_free(struct gap_tally *tally);

// In lower case, with underscores.
const char *gap_key(enum gap_cause cause);
// A few words.
const char *gap_text(enum gap_cause cause);
// Why a module's code cannot be had.
const char *missing_code_text(const struct module *module);
