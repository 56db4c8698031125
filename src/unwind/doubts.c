// A row that was read from the code may rest on a guess: that a jump through a register goes to the
// code after it, or that a function with no symbol starts at some push. A step by such a row needs
// more evidence than that it leads to a return address, which may be stale or an outer frame's.
#include "unwind/walk.h"

// A start is looked for no further back than this.
#define NEARBY (4 * KIB)

// The way in from the target of a call tells what the frame is, if the call is the live one.
static bool call_bears_out(const struct site *site, uint64_t target, const struct cfi_row *row)
{
	struct cfi_row in;
	return row_from_code_at(site, target, &in) &&
	       (in.cfa.column != row->cfa.column || rows_have_same_frame(&in, row));
}

// Code that runs on into the site is of the same function, and has left the address there earlier.
static bool is_from_elsewhere(const struct site *site, uint64_t pc, const struct cfi_row *row)
{
	(void)row;
	return !code_runs_into(site, pc);
}

// Both of those read much code, so their answers are kept.
static bool ask(const struct walk *walk, const struct site *site, uint64_t address,
		const struct cfi_row *row, __typeof__(call_bears_out) *question)
{
	uint64_t key = hash_mix(hash_mix(hash_u64(address), walk->place.offset),
				hash_pair(walk->place.module, row->cfa.value)) |
		       1;
	uint64_t *slot = unwinder_cleared_slot(walk->unwinder, key);
	if ((*slot | 1) != key)
		*slot = key - !question(site, address, row);
	return *slot == key;
}

// The jump may be a tail call, with the frame gone already. Or it may be the last instruction of a
// function that has a frame, and what was read is the next function, which has none yet.
static bool has_rival(const struct walk *walk, const struct site *site, uint64_t sp,
		      const struct cfi_row *row)
{
	struct cfi_row in;
	uint64_t top;
	if (row_has_no_frame(site->cpu, row))
		return row_from_prologue(site, &in) && !rows_have_same_frame(&in, row);
	return !site->is_return && walk_read_word(walk, sp, &top) &&
	       walk_judge_return(walk, top) != NO_RETURN;
}

bool walk_bears_out_guess(const struct walk *walk, uint64_t sp, struct pc_key place)
{
	const struct cfi_row row = unwinder_row_at(walk->unwinder, walk->module, place)->row;
	struct site site, caller;
	uint64_t target;
	if (!row.rests_on_guess || cpu_has_link(walk->cpu) ||
	    !site_of(walk->module, walk->place, &site))
		return true;
	bool has_caller = walk_return_site(walk, walk->at.pc, &caller);
	bool is_local = has_caller && caller.binary == site.binary;
	if (has_caller && direct_call_before(&caller, &target) &&
	    !binary_is_in_plt(caller.binary, target))
		return is_local && ask(walk, &site, target, &row, call_bears_out);
	if (is_local && site.pc - caller.pc < NEARBY &&
	    !ask(walk, &site, caller.pc, &row, is_from_elsewhere))
		return false;
	return !has_rival(walk, &site, sp, &row);
}
