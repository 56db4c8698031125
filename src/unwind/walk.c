// The walk up a user stack, and the quick step that nearly every frame takes.
#include "unwind/walk.h"

#include "base/limits.h"

bool walk_stop_unreadable(struct walk *walk, uint64_t address)
{
	if (walk->is_on_other_stack)
		return walk_stop(walk, END_ALTERNATE_STACK);
	if (address < walk->stack_start)
		return walk_stop(walk, END_BAD_RULES);
	bool is_full = walk->request->sample->flags & SAMPLE_STACK_FULL;
	return walk_stop(walk, is_full ? END_DUMP_TOO_SMALL : END_STACK_UNREADABLE);
}

bool walk_stop_unknown_register(struct walk *walk)
{
	walk->wants_thorough = !walk->is_thorough;
	return walk_stop(walk, END_BAD_RULES);
}

struct bytes walk_code_at(const struct walk *walk, uint64_t address)
{
	const struct mapping *mapping = space_find(walk->request->user, address);
	uint64_t in_file;
	struct binary *binary =
		mapping ? module_address_of(mapping->module,
					    address - mapping->start + mapping->offset, &in_file)
			: NULL;
	return binary ? elf_bytes_at(binary_elf(binary), in_file) : (struct bytes){ 0 };
}

static inline struct step_rule rule_here(struct walk *walk, uint32_t module_id)
{
	struct unwinder *unwinder = walk->unwinder;
	uint64_t hash = hash_u64(walk->offset ^ (uint64_t)module_id << 40);
	table_for_each_match(index, &unwinder->rule_table, hash) {
		const struct cached_rule *cached = &unwinder->rules.at[index];
		if (likely(cached->offset == walk->offset && cached->module == module_id))
			return cached->rule;
	}
	return unwinder_make_rule(unwinder, walk->arch, walk->module, walk->offset, hash);
}

static inline bool step_by_rule(struct walk *walk, struct step_rule rule)
{
	const struct unwind_arch *arch = walk->arch;
	uint64_t *sp = &walk->registers[arch->sp], *fp = &walk->registers[arch->fp];
	bool knows_fp = walk_knows(walk, arch->fp);
	if (unlikely(rule.kind == STEP_FROM_FP && !knows_fp))
		return walk_stop_unknown_register(walk);
	uint64_t cfa = (rule.kind == STEP_FROM_FP ? *fp : *sp) + rule.cfa_offset;
	if (unlikely(cfa <= *sp))
		return walk_stop(walk, END_BAD_RULES);
	if (unlikely(!walk_read(walk, cfa + rule.return_offset, arch->word_size, &walk->pc)))
		return walk_stop_unreadable(walk, cfa + rule.return_offset);
	// An epilogue's rows still say where a register was saved after it has been popped.
	if (rule.fp_offset && cfa + rule.fp_offset >= *sp)
		knows_fp = walk_read(walk, cfa + rule.fp_offset, arch->word_size, fp);
	*sp = cfa;
	walk->known = UINT64_C(1) << arch->sp | (uint64_t)knows_fp << arch->fp;
	walk->is_return = true;
	walk->came_by_frame_pointer = false;
	return true;
}

static enum stack_end why_no_rules(struct module *module)
{
	if (!module)
		return END_NO_MAP;
	if (module->kind == MODULE_ANONYMOUS || module_binary(module))
		return END_NO_RULES;
	return module->found == FIND_CHANGED ? END_BINARY_CHANGED : END_BINARY_MISSING;
}

static bool step_without_rules(struct walk *walk)
{
	walk->end = why_no_rules(walk->module);
	return walk->arch->step_without_rules(walk);
}

static inline bool step(struct walk *walk, const struct cached_mapping *mapping)
{
	if (unlikely(!mapping))
		return step_without_rules(walk);
	struct step_rule rule = rule_here(walk, mapping->module_id);
	if (likely(rule.kind <= STEP_FROM_FP && !walk->is_thorough))
		return step_by_rule(walk, rule);
	if (rule.kind == STEP_OUTERMOST)
		return walk_stop(walk, END_ENTRY);
	return rule.kind == STEP_NO_RULES ? step_without_rules(walk) : walk_interpret(walk);
}

// False unless the sample has the two registers that any walk needs.
static bool load_registers(struct walk *walk)
{
	const struct unwind_arch *arch = walk->arch;
	const struct sample *sample = walk->request->sample;
	uint64_t word_mask = arch->word_size == 4 ? UINT32_MAX : UINT64_MAX;
	const unaligned_u64 *value = sample->registers;
	walk->known = 0;
	for (uint64_t left = sample->register_mask; left; left &= left - 1, value++) {
		unsigned number = __builtin_ctzll(left);
		int column =
			number < ARRAY_SIZE(arch->from_perf) ? arch->from_perf[number] - 1 : -1;
		if (number == arch->perf_pc)
			walk->pc = *value & word_mask;
		if (column >= 0) {
			walk->registers[column] = *value & word_mask;
			walk->known |= UINT64_C(1) << column;
		}
	}
	walk->stack_start = walk->registers[arch->sp];
	walk->is_return = walk->came_by_frame_pointer = walk->is_on_other_stack = false;
	return walk_knows(walk, arch->sp) && sample->register_mask >> arch->perf_pc & 1;
}

static enum stack_end walk_from_start(struct walk *walk, struct frame_list *frames)
{
	const struct stack_request *request = walk->request;
	if (!load_registers(walk))
		return END_STACK_UNREADABLE;
	for (size_t depth = 0; depth < LIMIT_STACK_DEPTH; depth++) {
		uint64_t instruction = walk->pc - walk->is_return;
		const struct cached_mapping *mapping =
			unwinder_mapping(walk->unwinder, request->user, instruction);
		// What is not code is no caller, but a sign that the last step went wrong.
		if (unlikely(walk->is_return && (!mapping || mapping->is_data)))
			return walk->pc ? END_NO_MAP : END_ENTRY;
		struct frame frame = frame_in(mapping, walk->pc, walk->is_return ? FRAME_RETURN : 0,
					      MODULE_ID_UNKNOWN);
		frame.stack_offset =
			MIN(walk->registers[walk->arch->sp] - walk->stack_start, UINT16_MAX);
		if (!vec_push(frames, frame))
			break;
		if (unlikely(request->is_in_exec))
			return END_IN_EXEC;
		walk->module = mapping ? mapping->module : NULL;
		walk->offset = frame.offset - walk->is_return;
		if (!step(walk, mapping))
			return walk->end;
	}
	return END_DEPTH_LIMIT;
}

enum stack_end walk_user_stack(struct unwinder *unwinder, const struct unwind_arch *arch,
			       const struct stack_request *request, struct frame_list *frames)
{
	struct walk walk = {
		.unwinder = unwinder,
		.arch = arch,
		.request = request,
		.stack = request->sample->stack,
		.swap = unwinder->origin->big_endian != HOST_IS_BIG_ENDIAN,
	};
	size_t first = frames->count;
	enum stack_end end = walk_from_start(&walk, frames);
	if (likely(!walk.wants_thorough))
		return end;
	frames->count = first;
	walk.is_thorough = true;
	return walk_from_start(&walk, frames);
}
