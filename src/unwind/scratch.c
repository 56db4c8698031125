// Assembly may keep its frame's address in a scratch register, across calls to helpers of its own
// that leave the register alone. No table says so, but the helper's code does.
#include "unwind/walk.h"

void walk_recover_scratch(struct walk *walk, const struct position *callee)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t scratch = cpu->frame_registers & ~cpu->callee_saved & ~REGISTER_BIT(cpu->sp);
	if (!walk->module || !(callee->known & scratch & ~walk->at.known))
		return;
	struct pc_key place = walk->place;
	place.is_second_try = true;
	const struct found_row *found = unwinder_row_at(walk->unwinder, walk->module, place);
	struct position caller = walk->at;
	walk->at = *callee;
	bool agrees = found->kind == ROW_GUESSED && walk_step_by_row(walk, &found->row) &&
		      walk->at.pc == caller.pc &&
		      walk->at.registers[cpu->sp] == caller.registers[cpu->sp];
	uint64_t gained = agrees ? walk->at.known & scratch & ~caller.known : 0;
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		if (gained >> column & 1)
			caller.registers[column] = walk->at.registers[column];
	caller.known |= gained;
	walk->at = caller;
}
