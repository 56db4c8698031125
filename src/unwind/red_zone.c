// OpenSSL's SHA-2 moves the stack pointer in a loop, and its tables find the caller by a pointer in
// the red zone, which no dump holds. But the prologue has put the same pointer in the frame, so the
// frame is searched. A stale pointer can look as good, so the one that is found has to be alone.
#include "unwind/walk.h"

#define LARGEST_FRAME 4096
#define MAX_CALLS_FOLLOWED 8

// Whether the word just below `cfa` returns from a direct call within the frame's binary.
static bool find_call(const struct walk *walk, uint64_t cfa, uint64_t *target)
{
	uint64_t pc;
	struct site caller;
	if (!walk_read(walk, cfa - walk->cpu->word_size, walk->cpu->word_size, &pc))
		return false;
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc, true);
	return mapping && mapping->module == walk->module &&
	       site_of(mapping->module, pc_key_of(walk->cpu, mapping, pc, true), &caller) &&
	       call_before(&caller, target) == FLOW_CALL;
}

// 0 unless there is just one. A saved pointer is `offset` below its CFA.
static uint64_t search_for_cfa(const struct walk *walk, const struct site *function, int32_t offset)
{
	uint64_t sp = walk->at.registers[walk->cpu->sp], found = 0, saved, target;
	unsigned calls = 0;
	for (uint64_t slot = sp; slot - sp < LARGEST_FRAME; slot += walk->cpu->word_size) {
		if (!walk_read(walk, slot, walk->cpu->word_size, &saved))
			return walk->request->sample->flags & SAMPLE_STACK_FULL ? 0 : found;
		uint64_t cfa = saved + offset;
		if (saved <= slot || cfa - sp > LARGEST_FRAME || cfa == found ||
		    !find_call(walk, cfa, &target))
			continue;
		if (++calls > MAX_CALLS_FOLLOWED)
			return 0;
		if (!code_runs_into(function, target))
			continue;
		if (found)
			return 0;
		found = cfa;
	}
	return found;
}

bool walk_step_without_red_zone(struct walk *walk)
{
	struct site site;
	struct fde fde;
	struct cfi_row row, first;
	if (walk->at.is_return || walk->cpu->arch != ARCH_X86_64)
		return false;
	if (!site_of(walk->module, walk->place, &site) ||
	    find_row_in_tables(&site, &row) != ROW_SURE || row.cfa.kind != CFI_IS_EXPRESSION ||
	    !binary_find_fde(site.binary, site.pc, &fde) ||
	    !row_after_realigning(&site, fde.start, &first))
		return false;
	site.pc = fde.start;
	uint64_t cfa = search_for_cfa(walk, &site, first.cfa_offset);
	row.cfa = (struct cfi_rule){ .kind = CFI_IN_REGISTER,
				     .column = walk->cpu->sp,
				     .value = (int32_t)(cfa - walk->at.registers[walk->cpu->sp]) };
	return cfa && walk_step_by_row(walk, &row);
}
