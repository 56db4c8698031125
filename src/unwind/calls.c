// What the code before an address says of it as a return address.
#include "unwind/walk.h"

bool walk_return_site(const struct walk *walk, uint64_t pc, struct site *site)
{
	pc &= walk->pointer_mask;
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc, true);
	return mapping && !mapping->is_data &&
	       site_of(mapping->module, pc_key_of(walk->cpu, mapping, pc, true), site) &&
	       site_code_at(site, site->pc - 1).size;
}

enum return_kind walk_judge_return(const struct walk *walk, uint64_t pc)
{
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc & walk->pointer_mask, true);
	struct site site;
	if (!mapping || mapping->is_data)
		return NO_RETURN;
	if (!walk_return_site(walk, pc, &site))
		return POSSIBLE_RETURN;
	uint64_t target;
	struct fde fde;
	enum flow call = call_before(&site, &target);
	if (call == FLOW_NOWHERE)
		return is_synthetic_return_site(&site) || is_fiber_start(&site) ? POSSIBLE_RETURN
										: NO_RETURN;
	return call == FLOW_CALL && !binary_is_in_plt(site.binary, target) &&
			       binary_find_fde(site.binary, target, &fde)
		       ? RETURN_FROM_ANOTHER
		       : POSSIBLE_RETURN;
}

// Start-up code that jumps to its first function, as musl's does on AArch64 and RISC-V, leaves both
// of these zero.
bool walk_is_at_zeroed_link(const struct walk *walk)
{
	return cpu_has_link(walk->cpu) && walk->cpu->arch != ARCH_ARM && !walk->at.pc &&
	       walk_knows(walk, walk->cpu->fp) && !walk->at.registers[walk->cpu->fp];
}

bool walk_is_plausible(const struct walk *walk)
{
	if (walk->at.is_return)
		return walk_judge_return(walk, walk->at.pc) != NO_RETURN ||
		       walk_is_at_zeroed_link(walk);
	const struct cached_mapping *mapping = walk_mapping_of(walk, walk->at.pc, false);
	return mapping && !mapping->is_data;
}

struct step_rule walk_rule_for_return(const struct walk *walk, uint64_t pc)
{
	pc &= walk->pointer_mask;
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc, true);
	return unwinder_rule_at(walk->unwinder, mapping->module,
				pc_key_of(walk->cpu, mapping, pc, true));
}

// This runs for every place in a profile, and x86 has one direct call, so there it is not decoded.
bool direct_call_before(const struct site *site, uint64_t *target)
{
	enum {
		OPCODE = 0xe8,
		SIZE = 5
	};
	if (cpu_has_link(site->cpu))
		return call_before(site, target) == FLOW_CALL;
	struct cursor c = code_cursor(site_code_at(site, site->pc - SIZE));
	bool is_call = take_u8(&c) == OPCODE;
	*target = site->pc + (int32_t)take_u32(&c);
	return is_call && !c.failed;
}

bool walk_follows_own_call(const struct walk *walk)
{
	const struct cached_rule *left =
		unwinder_load_rule(walk->unwinder, walk->module, walk->place);
	struct site caller;
	uint64_t target;
	return left && walk_return_site(walk, walk->at.pc, &caller) &&
	       caller.binary == module_binary(walk->module) &&
	       direct_call_before(&caller, &target) && target == left->function;
}
