// Steps out of libgcc's _Unwind_RaiseException() and its like. To land an exception, they copy the
// registers of the frame that handles it over those that they have saved, return address included,
// and then return. Until they have, their tables join that frame's registers to their own stack.
#include "unwind/cpu/path.h"
#include "unwind/walk.h"

#define LONGEST_PROLOGUE 64 // in instructions
#define LARGEST_FRAME (16 * KIB)

// A landing pad gets its arguments in these registers, which no other function has cause to save.
static bool saves_landing_arguments(const struct cpu *cpu, const struct cfi_row *row)
{
	unsigned first = cpu->arch == ARCH_RISCV64 ? 10 : 0;
	unsigned second = cpu->arch == ARCH_I386 ? 2 : first + 1;
	return cpu->arch != ARCH_ARM && !row->is_signal_frame &&
	       row->registers[first].kind == CFI_AT_OFFSET &&
	       row->registers[second].kind == CFI_AT_OFFSET;
}

// mov (%esp), %REGISTER; ret
static bool is_pc_thunk(const struct site *site, uint64_t address)
{
	struct bytes code = site_code_at(site, address);
	return site->cpu->arch == ARCH_I386 && bytes_start_with(code, "\x8b", 1) &&
	       bytes_start_with(bytes_from(code, 2), "\x24\xc3", 2);
}

// The first call fills in the context. Before it has returned, what is there is an earlier throw's.
static bool is_past_first_call(const struct site *site)
{
	struct fde fde;
	struct path path;
	if (!binary_find_fde(site->binary, site_instruction(site), &fde))
		return false;
	path_start(&path, site->cpu, fde.start, site->is_thumb);
	for (int i = 0; i < LONGEST_PROLOGUE; i++) {
		uint64_t address = path.address;
		struct transfer transfer = path_run(&path, site_code_at(site, address));
		if (transfer.flow == FLOW_CALL && !is_pc_thunk(site, address + transfer.distance))
			return site_instruction(site) >= path.address;
	}
	return false;
}

// The functions that search for a handler return a status, which is tested. The copy does not.
static bool tests_result(const struct site *site)
{
	struct path path;
	path_start(&path, site->cpu, site->pc, site->is_thumb);
	for (int i = 0; site->is_return && i < 2; i++)
		if (path_run(&path, site_code_at(site, path.address)).flow == FLOW_BRANCH)
			return true;
	return false;
}

bool may_land_exception(const struct site *site, const struct cfi_row *row)
{
	return saves_landing_arguments(site->cpu, row) && is_past_first_call(site) &&
	       !tests_result(site);
}

// The frame has a `struct _Unwind_Context` for itself, in which the CFA is followed by the true
// return address. False if there are several that could be it.
static bool restore_return_address(struct walk *walk, uint64_t frame)
{
	const uint64_t word = walk->cpu->word_size, cfa = walk->at.registers[walk->cpu->sp];
	uint64_t value, pc, found = 0;
	bool is_ambiguous = false;
	for (uint64_t slot = frame; cfa - slot < LARGEST_FRAME && slot + word < cfa; slot += word) {
		if (!walk_read_word(walk, slot, &value) || value != cfa ||
		    !walk_read_word(walk, slot + word, &pc))
			continue;
		if (((pc ^ walk->at.pc) & walk->pointer_mask) == 0)
			return true;
		if (walk_judge_return(walk, pc) == NO_RETURN)
			continue;
		is_ambiguous |= found && found != pc;
		found = pc;
	}
	walk->at.pc = found ?: walk->at.pc;
	return !is_ambiguous;
}

// At the very last, the landing pad's address takes the place of the return address into its frame.
static void allow_for_landing_pad(struct walk *walk)
{
	struct site site;
	if (walk_return_site(walk, walk->at.pc, &site) && !walk_is_plausible(walk)) {
		walk->at.pc &= walk->pointer_mask;
		walk->at.is_return = false;
	}
}

bool walk_step_out_of_throw(struct walk *walk, size_t depth)
{
	// The copy is made by a function that the frame calls, which may call memcpy().
	enum {
		DEEPEST_COPY = 2
	};
	uint64_t frame = walk->at.registers[walk->cpu->sp];
	if (!walk_step_by_row(walk,
			      &unwinder_row_at(walk->unwinder, walk->module, walk->place)->row))
		return false;
	if (depth > DEEPEST_COPY)
		return true;
	walk->is_below_throw = walk->doubts_fp = true;
	if (!restore_return_address(walk, frame))
		return walk_stop(walk, END_SWITCHED_STACK);
	allow_for_landing_pad(walk);
	return true;
}

// If the frame pointer is an outer frame's, the frame just within that one has saved it.
static bool is_saved_below(const struct walk *walk, uint64_t sp, uint64_t fp)
{
	uint64_t value;
	for (; sp < fp + walk->cpu->record_offset && walk_read_word(walk, sp, &value);
	     sp += walk->cpu->word_size)
		if (value == fp)
			return true;
	return false;
}

bool walk_step_below_throw(struct walk *walk, struct step_rule rule)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t sp = walk->at.registers[cpu->sp], fp = walk->at.registers[cpu->fp];
	if (!walk_step_as_told(walk, rule))
		return false;
	if (walk->doubts_fp && rule.kind == STEP_FROM_FP && !walk_follows_own_call(walk) &&
	    is_saved_below(walk, sp, fp))
		return walk_stop(walk, END_SWITCHED_STACK);
	walk->doubts_fp &= !rule.fp_offset;
	allow_for_landing_pad(walk);
	return true;
}
