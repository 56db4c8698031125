// The walk up a user stack, and the quick step that nearly every frame takes.
#include "unwind/walk.h"

#include "base/limits.h"

bool walk_stop_unreadable(struct walk *walk, uint64_t address)
{
	if (walk->at.is_on_other_stack)
		return walk_stop(walk, END_ALTERNATE_STACK);
	if (address < walk->stack_start)
		return walk_stop(walk, END_BAD_RULES);
	bool is_full = walk->request->sample->flags & SAMPLE_STACK_FULL;
	return walk_stop(walk, is_full ? END_DUMP_TOO_SMALL : END_STACK_UNREADABLE);
}

bool walk_stop_unknown_register(struct walk *walk)
{
	walk->wants_thorough = !walk->lacks_register && !walk->doubts_tables;
	walk->lacks_register |= walk->is_thorough;
	return walk_stop(walk, END_BAD_RULES);
}

static bool step_by_rule(struct walk *walk, struct step_rule rule)
{
	const struct cpu *cpu = walk->cpu;
	struct position *at = &walk->at;
	uint64_t *sp = &at->registers[cpu->sp], *fp = &at->registers[cpu->fp];
	bool knows_fp = walk_knows(walk, cpu->fp), is_in_link = rule.kind == STEP_TO_LINK;
	if ((rule.kind == STEP_FROM_FP && !knows_fp) ||
	    (is_in_link && !walk_knows(walk, cpu->link)))
		return walk_stop_unknown_register(walk);
	uint64_t cfa = (rule.kind == STEP_FROM_FP ? *fp : *sp) + rule.cfa_offset;
	if (cfa < *sp + !is_in_link)
		return walk_stop(walk, END_BAD_RULES);
	// An epilogue's rows still say where a register was saved after it has been popped.
	if (is_in_link || (cfa + rule.return_offset < *sp && walk_knows(walk, cpu->link)))
		at->pc = at->registers[cpu->link];
	else if (!walk_read(walk, cfa + rule.return_offset, cpu->word_size, &at->pc))
		return walk_stop_unreadable(walk, cfa + rule.return_offset);
	if (rule.fp_offset && cfa + rule.fp_offset >= *sp)
		knows_fp = walk_read(walk, cfa + rule.fp_offset, cpu->word_size, fp);
	*sp = cfa;
	at->known = REGISTER_BIT(cpu->sp) | (uint64_t)knows_fp << cpu->fp;
	at->is_return = true;
	at->came_by_frame_pointer = false;
	return true;
}

bool walk_step_as_told(struct walk *walk, struct step_rule rule)
{
	if (rule.kind != STEP_INTERPRET && !walk->is_thorough)
		return step_by_rule(walk, rule);
	const struct found_row *found = unwinder_row_at(walk->unwinder, walk->module, walk->place);
	return found->kind == ROW_DAMAGED ? walk_stop(walk, END_BAD_RULES)
					  : walk_step_by_row(walk, &found->row);
}

// Leaves the walk where it was if it fails.
static bool step_by_second_row(struct walk *walk)
{
	struct position before = walk->at;
	struct pc_key place = walk->place;
	place.is_second_try = true;
	const struct found_row *found = unwinder_row_at(walk->unwinder, walk->module, place);
	if (found->kind == ROW_GUESSED && walk_step_by_row(walk, &found->row) &&
	    walk_is_plausible(walk) &&
	    walk_bears_out_guess(walk, before.registers[walk->cpu->sp], place))
		return true;
	walk->at = before;
	return false;
}

// Assembly calls its own helpers so. The answer is kept, since such code is hot.
static bool calls_only_helpers(const struct walk *walk, const struct site *site)
{
	uint64_t key = hash_mix(hash_u64(walk->place.offset), walk->place.module) | 1;
	uint64_t *slot = unwinder_cleared_slot(walk->unwinder, key);
	if ((*slot | 1) != key)
		*slot = key - !code_returns_past_helpers(site);
	return *slot == key;
}

// Code that is read on past a call that never returns is the next function's, which leaves the
// stack as it finds it. So the frame seems to be empty, as an x86 one that makes a call seldom is.
static bool has_run_into_next_function(const struct walk *walk, struct step_rule rule)
{
	struct site site, caller;
	uint64_t target;
	if (!rule.is_guessed || !walk->place.is_return || rule.kind != STEP_FROM_SP ||
	    rule.cfa_offset != walk->cpu->word_size || cpu_has_link(walk->cpu))
		return false;
	if (!site_of(walk->module, walk->place, &site))
		return true;
	if (calls_only_helpers(walk, &site))
		return false;
	return !walk_return_site(walk, walk->at.pc, &caller) || caller.binary != site.binary ||
	       !direct_call_before(&caller, &target) || target >= site.pc ||
	       !code_runs_into(&site, target);
}

static bool is_borne_out(const struct walk *walk, struct step_rule rule, uint64_t sp)
{
	const struct cached_rule *cached =
		rule.is_guessed ? unwinder_load_rule(walk->unwinder, walk->module, walk->place)
				: NULL;
	return !has_run_into_next_function(walk, rule) &&
	       (!cached || !cached->rests_on_guess || walk_bears_out_guess(walk, sp, walk->place));
}

// For a rule that was read from the code, or a stack pointer that a frame pointer gave.
static bool step_with_care(struct walk *walk, struct step_rule rule)
{
	struct position before = walk->at;
	bool has_stepped = walk_step_as_told(walk, rule);
	if (has_stepped && walk_is_plausible(walk) &&
	    is_borne_out(walk, rule, before.registers[walk->cpu->sp]))
		return true;
	if (!has_stepped && (walk->wants_thorough || walk->end != END_BAD_RULES))
		return false;
	walk->at = before;
	if (!rule.is_guessed)
		return walk_stop(walk, END_BAD_RULES);
	return step_by_second_row(walk) || walk_step_without_rules(walk);
}

// Hand-written assembly may have tables that miss a push. Where they lead nowhere, the code
// decides.
static bool step_in_doubt(struct walk *walk, struct step_rule rule)
{
	struct position before = walk->at;
	if (walk_step_as_told(walk, rule) && walk_is_plausible(walk))
		return true;
	// Some fibers start with a return address of zero, but any slot of a frame may hold one.
	if (!walk->at.pc && walk_read_code(walk) == READING_AGREES)
		return walk_stop(walk, END_ENTRY);
	walk->at = before;
	return step_by_second_row(walk) || walk_step_without_red_zone(walk) ||
	       walk_step_as_told(walk, rule);
}

static bool step(struct walk *walk, struct step_rule rule, size_t depth)
{
	switch (rule.kind) {
	case STEP_OUTERMOST:
		return walk_stop(walk, END_ENTRY);
	case STEP_SWITCHES_STACKS:
		return walk_stop(walk, END_SWITCHED_STACK);
	case STEP_NO_RULES:
		return walk_step_without_rules(walk);
	case STEP_THROWS:
		return walk_step_out_of_throw(walk, depth);
	default:
		if (rule.is_on_trial && walk_is_overruled(walk))
			return step_by_second_row(walk) || walk_stop(walk, END_BAD_RULES);
		if (walk->is_below_throw && rule.kind <= STEP_FROM_FP && !rule.is_guessed)
			return walk_step_below_throw(walk, rule);
		if (rule.is_guessed || walk->at.came_by_frame_pointer)
			return step_with_care(walk, rule);
		return walk->doubts_tables ? step_in_doubt(walk, rule)
					   : walk_step_as_told(walk, rule);
	}
}

// For registers that point at no code. Nor at a stack, if they are those of a program that has been
// replaced, and whose maps we never saw: so begins every command that perf starts.
static bool is_between_programs(const struct sample *sample)
{
	return sample->mode == MODE_KERNEL && !sample->stack.size;
}

static enum stack_end end_outside_code(const struct walk *walk)
{
	if (walk->at.pc)
		return END_NO_MAP;
	return walk_is_at_zeroed_link(walk) ? END_ENTRY : END_BAD_RULES;
}

static struct step_rule rule_here(const struct walk *walk, const struct cached_mapping *mapping)
{
	const struct position *at = &walk->at;
	struct witness witness = { walk->request,
				   at->registers[walk->cpu->sp] - walk->stack_start };
	return unwinder_step_at(walk->unwinder, mapping, walk->place, at->pc,
				step_tag(walk->cpu, walk->request->user, at->is_return), witness);
}

// Adds the frame that the walk is at, and steps out of it. `frames` has room for it.
static bool take_any_step(struct walk *walk, struct frame_list *frames)
{
	struct position *at = &walk->at;
	at->pc &= at->is_return ? walk->pointer_mask : UINT64_MAX;
	enum foreign_outcome outcome;
	if (unlikely(walk->unwinder->stepper) &&
	    (outcome = walk_step_foreign(walk, frames)) != FOREIGN_UNKNOWN)
		return outcome == FOREIGN_STEPPED;
	const struct cached_mapping *mapping = walk_mapping_of(walk, at->pc, at->is_return);
	// What is not code is no caller, but a sign that the last step went wrong.
	if (at->is_return && (!mapping || mapping->is_data))
		return walk_stop(walk, end_outside_code(walk));
	if (!mapping && is_between_programs(walk->request->sample))
		return walk_stop(walk, END_IN_EXEC);
	walk->module = mapping ? mapping->module : NULL;
	walk->place = mapping ? pc_key_of(walk->cpu, mapping, at->pc, at->is_return)
			      : (struct pc_key){ at->pc, MODULE_ID_UNKNOWN };
	struct step_rule rule =
		mapping ? rule_here(walk, mapping) : (struct step_rule){ STEP_NO_RULES };
	walk->callee_module = at->is_return ? vec_last(frames)->module : NONE;
	frames->at[frames->count++] =
		(struct frame){ at->pc - walk->place.is_thumb, walk->place.offset,
				walk->place.module,
				at->is_return && !rule.is_synthetic_return ? FRAME_RETURN : 0,
				stack_offset_of(at->registers[walk->cpu->sp], walk->stack_start) };
	return walk->request->is_in_exec ? walk_stop(walk, END_IN_EXEC)
					 : step(walk, rule, frames->count - 1 - walk->first_frame);
}

static bool take_step_with_scratch(struct walk *walk, struct frame_list *frames)
{
	struct position callee = walk->at;
	if (!take_any_step(walk, frames))
		return false;
	walk_recover_scratch(walk, &callee);
	return true;
}

static bool can_step_quickly(const struct walk *walk)
{
	return suits_quick_steps(walk->unwinder, walk->cpu, walk->request) && !walk->is_thorough &&
	       !walk->at.came_by_frame_pointer && !walk->is_below_throw &&
	       walk_knows(walk, walk->cpu->fp);
}

// Puts the walk in the caller that quick steps have reached.
static inline void arrive_at(struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
	struct position *at = &walk->at;
	at->pc = pc;
	at->is_return = true;
	at->registers[walk->cpu->sp] = sp;
	at->registers[walk->cpu->fp] = fp;
	at->known = REGISTER_BIT(walk->cpu->sp) | REGISTER_BIT(walk->cpu->fp);
}

// Takes steps for as long as each place is in the cache and all goes well, with the state in
// registers. Addresses on the stack are offsets into the dump here.
static inline void take_quick_steps(struct walk *walk, struct frame_list *frames, size_t room)
{
	struct position *at = &walk->at;
	const uint8_t *stack = walk->stack.at;
	const uint64_t start = walk->stack_start, last_word = walk->stack.size - 8;
	const uint32_t return_tag = step_tag(walk->cpu, walk->request->user, true);
	uint64_t pc = at->pc, sp = at->registers[walk->cpu->sp] - start,
		 fp = at->registers[walk->cpu->fp];
	uint32_t tag = step_tag(walk->cpu, walk->request->user, at->is_return);
	struct frame *first = frames->at + frames->count, *next = first;
	for (; next < first + room; next++, tag = return_tag) {
		const struct cached_step *known = step_slot(walk->unwinder, pc);
		if (known->pc != pc || known->tag != tag)
			break;
		struct quick_step to;
		if (!plan_quick_step(known->rule, sp, fp - start, last_word, &to))
			break;
		put_quick_frame(next, known, tag == return_tag, sp);
		pc = *(const unaligned_u64 *)(stack + to.saved_pc) & walk->pointer_mask;
		uint64_t word = *(const unaligned_u64 *)(stack + to.saved_fp);
		fp = to.restores_fp ? word : fp;
		sp = to.sp;
	}
	if (next == first)
		return;
	frames->count += next - first;
	arrive_at(walk, pc, start + sp, fp);
}

static void take_prefetched_walk(struct walk *walk, const struct prefetched_walk *head,
				 struct frame_list *frames)
{
	if (!vec_reserve(frames, head->frame_count))
		return;
	memcpy(frames->at + frames->count, head->frames, head->frame_count * sizeof *head->frames);
	frames->count += head->frame_count;
	arrive_at(walk, head->pc, head->sp, head->fp);
}

static enum stack_end walk_from_start(struct walk *walk, struct frame_list *frames)
{
	enum {
		QUICK_STEPS = 256
	};
	size_t limit = frames->count + LIMIT_STACK_DEPTH;
	if (walk->request->prefetched_walk && !walk->is_thorough)
		take_prefetched_walk(walk, walk->request->prefetched_walk, frames);
	while (frames->count < limit && vec_reserve(frames, QUICK_STEPS + 1)) {
		if (likely(can_step_quickly(walk)))
			take_quick_steps(walk, frames, MIN(QUICK_STEPS, limit - frames->count - 1));
		if (!(unlikely(walk->lacks_register) ? take_step_with_scratch(walk, frames)
						     : take_any_step(walk, frames)))
			return walk->end;
	}
	return END_DEPTH_LIMIT;
}

static enum stack_end walk_again(struct walk *walk, struct frame_list *frames)
{
	frames->count = walk->first_frame;
	walk->is_thorough = true;
	walk->wants_thorough = false;
	return walk_load_registers(walk) ? walk_from_start(walk, frames) : END_STACK_UNREADABLE;
}

enum stack_end walk_user_stack(struct unwinder *unwinder, const struct cpu *cpu,
			       const struct stack_request *request, struct frame_list *frames)
{
	struct walk walk; // too large to zero for every sample
	walk.unwinder = unwinder;
	walk.cpu = cpu;
	walk.request = request;
	walk.stack = request->sample->stack;
	walk.pointer_mask = cpu->signs_pointers ? pointer_mask_of(cpu, request->user) : UINT64_MAX;
	walk.swap = unwinder->origin->big_endian != HOST_IS_BIG_ENDIAN;
	walk.is_thorough = walk.wants_thorough = walk.doubts_tables = walk.lacks_register = false;
	if (!walk_load_registers(&walk))
		return END_STACK_UNREADABLE;
	walk.first_frame = frames->count;
	enum stack_end end = walk_from_start(&walk, frames);
	while (unlikely(walk.wants_thorough))
		end = walk_again(&walk, frames);
	if (unlikely(end == END_NO_MAP || end == END_BAD_RULES)) {
		walk.doubts_tables = true;
		end = walk_again(&walk, frames);
	}
	return end;
}
