// Finds the loops that move the stack pointer, which only assembly and stack probes have.
#include "unwind/cpu/path.h"
#include "unwind/rows.h"

#define LONGEST_LOOP 1024

// Runs on past every branch, to one at or after `address` that goes back to it or before it. Gives
// that branch's target, or 0 if the code goes elsewhere first.
static uint64_t run_to_loop_end(const struct site *site, struct path *path, uint64_t address,
				unsigned *instructions)
{
	for (int i = 0; i < LONGEST_LOOP; i++, ++*instructions) {
		uint64_t at = path->address;
		struct transfer transfer = path_run(path, site_code_at(site, at));
		if (transfer.flow == FLOW_BRANCH && at >= address &&
		    at + transfer.distance <= address)
			return at + transfer.distance;
		if (transfer.flow > FLOW_BRANCH)
			break;
	}
	return 0;
}

bool is_in_moving_loop(const struct site *site, uint64_t address, unsigned *instructions)
{
	struct path path;
	path_start(&path, site->cpu, address, site->is_thumb);
	uint64_t head = run_to_loop_end(site, &path, address, instructions);
	if (!head)
		return false;
	path_start(&path, site->cpu, head, site->is_thumb);
	const struct value *sp = &path.registers[site->cpu->sp];
	return run_to_loop_end(site, &path, address, instructions) == head &&
	       sp->kind == VALUE_IS && sp->base == site->cpu->sp && sp->offset;
}
