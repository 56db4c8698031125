// Tables may be wrong, above all those written by hand, and a stale return address may lie just
// where they point. So the rule for a place is on trial when it is first used, and steps by it are
// quick only once it has passed. Reading the code costs as much as several samples, so it is kept
// for rules that cheaper signs have put in doubt.
#include "unwind/walk.h"

#define LONGEST_TAIL_CALLER (4 * KIB)

// What is known of a pair of functions.
static uint64_t key_of(const struct cached_rule *cached, uint64_t caller)
{
	return hash_u64(hash_u64(caller) ^ cached->function ^ (uint64_t)cached->key.module << 40) |
	       1;
}

// The x86-64 ABI has the stack aligned at every call. Compilers do without for a local callee.
static bool is_misaligned(const struct cached_rule *cached)
{
	return cached->key.arch == ARCH_X86_64 && cached->key.is_return &&
	       cached->rule.cfa_offset % 16;
}

// Whether the x86 function at `start` has what looks like a jump to `function`, or to a PLT stub
// where that is in another binary.
static bool jumps_to(const struct site *site, uint64_t start, const uint64_t *function)
{
	struct fde fde;
	if (cpu_has_link(site->cpu) || !binary_find_fde(site->binary, start, &fde))
		return false;
	struct bytes code = site_code_at(site, start);
	code.size = MIN(code.size, MIN(fde.end - start, LONGEST_TAIL_CALLER));
	for (const uint8_t *at = code.at, *end = at + code.size;
	     at < end && (at = memchr(at, 0xe9, end - at)); at++) {
		struct cursor c = code_cursor(bytes_from(code, at + 1 - code.at));
		uint64_t target = start + (at + 5 - code.at) + (int32_t)take_u32(&c);
		if (function ? target == *function : binary_is_in_plt(site->binary, target))
			return true;
	}
	return false;
}

// Either reading can go astray: the way out past a call that never returns, and the way in where
// the compiler has split a function. So it takes both to overrule tables that tell of any frame at
// all.
static enum reading read_code(const struct site *site, uint64_t function)
{
	struct cfi_row told, out, in;
	if (find_row_in_tables(site, &told) != ROW_SURE)
		return READING_SILENT;
	bool has_way_out = row_from_epilogue(site, false, &out);
	if (has_way_out && !out.rests_on_guess && rows_have_same_frame(&out, &told))
		return READING_AGREES;
	bool has_way_in =
		function ? row_from_code_at(site, function, &in) : row_from_prologue(site, &in);
	if ((has_way_in && rows_have_same_frame(&in, &told)) ||
	    (has_way_out && rows_have_same_frame(&out, &told)))
		return READING_AGREES;
	if (row_has_no_frame(site->cpu, &told) &&
	    ((has_way_out && !out.rests_on_guess) || has_way_in))
		return READING_DISAGREES;
	return has_way_out && has_way_in && rows_have_same_frame(&in, &out) ? READING_DISAGREES
									    : READING_SILENT;
}

enum reading unwinder_read_code(struct module *module, struct cached_rule *cached)
{
	struct site site;
	if (cached->reading == READING_NONE)
		cached->reading = site_of(module, cached->key, &site)
					  ? read_code(&site, cached->function)
					  : READING_SILENT;
	return cached->reading;
}

// A direct call of another function is the caller's only if that went on by a tail call, or the
// compiler split it. Otherwise the return address is stale, and the code will disagree.
static bool fits_other_call(struct unwinder *unwinder, struct module *module,
			    struct cached_rule *cached, const struct site *caller, bool is_local,
			    uint64_t target)
{
	uint64_t key = key_of(cached, target ^ (uintptr_t)caller->binary << 20);
	uint64_t *slot = unwinder_cleared_slot(unwinder, key);
	if (*slot != key && !jumps_to(caller, target, is_local ? &cached->function : NULL) &&
	    unwinder_read_code(module, cached) == READING_DISAGREES)
		return false;
	*slot = key;
	return true;
}

// Where the rule leads on the witness's stack.
static uint64_t return_address_by(const struct unwinder *unwinder, const struct cached_rule *cached,
				  struct witness witness)
{
	const struct cpu *cpu = cpu_of(cached->key.arch);
	uint64_t slot = witness.sp + cached->rule.cfa_offset + cached->rule.return_offset;
	struct cursor c = cursor_at(witness.request->sample->stack, slot,
				    unwinder->origin->big_endian != HOST_IS_BIG_ENDIAN);
	uint64_t pc = cpu->word_size == 8 ? take_u64(&c) : take_u32(&c);
	return pc &
	       (cpu->signs_pointers ? pointer_mask_of(cpu, witness.request->user) : UINT64_MAX);
}

// What is no return address at all is left to the walk, which then doubts every step. An indirect
// call, a stub or a recursion vouches for nothing, so there the function is swept up to the place.
static bool passes(struct unwinder *unwinder, struct module *module, struct cached_rule *cached,
		   struct witness witness)
{
	if (cached->reading != READING_NONE || is_misaligned(cached))
		return unwinder_read_code(module, cached) != READING_DISAGREES;
	uint64_t pc = return_address_by(unwinder, cached, witness), target;
	const struct cached_mapping *mapping =
		unwinder_mapping(unwinder, witness.request->user, pc - 1);
	struct site site, caller;
	if (!site_of(module, cached->key, &site))
		return true;
	bool is_local = mapping && mapping->module == module;
	bool is_direct =
		mapping &&
		site_of(mapping->module, pc_key_of(site.cpu, mapping, pc, true), &caller) &&
		direct_call_before(&caller, &target) && !binary_is_in_plt(caller.binary, target);
	bool is_own = is_direct && is_local && target == cached->function;
	bool is_vouched_for = is_own && caller.pc - cached->function > cached->function_size;
	if (!depths_bear_out(&unwinder->depths, &site, cached, is_vouched_for))
		return unwinder_read_code(module, cached) != READING_DISAGREES;
	return !is_direct || is_own ||
	       fits_other_call(unwinder, module, cached, &caller, is_local, target);
}

void unwinder_try_rule(struct unwinder *unwinder, struct module *module, struct cached_rule *cached,
		       struct witness witness)
{
	cached->rule.is_on_trial = !passes(unwinder, module, cached, witness);
}

enum reading walk_read_code(const struct walk *walk)
{
	struct cached_rule *cached = unwinder_load_rule(walk->unwinder, walk->module, walk->place);
	return cached ? unwinder_read_code(walk->module, cached) : READING_SILENT;
}

bool walk_is_overruled(const struct walk *walk)
{
	const struct cached_rule *cached =
		unwinder_load_rule(walk->unwinder, walk->module, walk->place);
	return cached && cached->reading == READING_DISAGREES;
}
