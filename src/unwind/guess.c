// Steps out of code that has no row: generated code, stubs, and binaries that we do not have. Each
// is a guess, and stands only if it leads to where a function might return.
#include "unwind/walk.h"

// A frame pointer further up the stack than this is some other pointer.
#define LARGEST_FRAME MIB
// How many words the frame of a function that never returns is searched for its caller.
#define MAX_WORDS_SEARCHED 64
#define MAX_PUSHED_REGISTERS 6
#define LARGEST_ALIGNMENT 128

static uint64_t sp_of(const struct walk *walk)
{
	return walk->at.registers[walk->cpu->sp];
}

static bool read_word(const struct walk *walk, uint64_t address, uint64_t *value)
{
	return walk_read(walk, address, walk->cpu->word_size, value);
}

enum return_kind {
	NO_RETURN,
	POSSIBLE_RETURN,
	// From a direct call to a function that has tables. That is not our frame's function,
	// unless it went on by a tail call.
	RETURN_FROM_ANOTHER,
};

static enum return_kind judge_return(const struct walk *walk, uint64_t pc)
{
	pc &= walk->pointer_mask;
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc, true);
	struct site site;
	if (!mapping || mapping->is_data)
		return NO_RETURN;
	if (!site_of(mapping->module, pc_key_of(walk->cpu, mapping, pc, true), &site) ||
	    !site_code_at(&site, site.pc - 1).size)
		return POSSIBLE_RETURN;
	uint64_t target;
	struct fde fde;
	enum flow call = call_before(&site, &target);
	if (call == FLOW_NOWHERE)
		return is_synthetic_return_site(&site) ? POSSIBLE_RETURN : NO_RETURN;
	return call == FLOW_CALL && !binary_is_in_plt(site.binary, target) &&
			       binary_find_fde(site.binary, target, &fde)
		       ? RETURN_FROM_ANOTHER
		       : POSSIBLE_RETURN;
}

// Start-up code that jumps to its first function, as musl's does on AArch64 and RISC-V, leaves both
// of these zero.
static bool is_at_zeroed_link(const struct walk *walk)
{
	return cpu_has_link(walk->cpu) && walk->cpu->arch != ARCH_ARM && !walk->at.pc &&
	       walk_knows(walk, walk->cpu->fp) && !walk->at.registers[walk->cpu->fp];
}

bool walk_is_plausible(const struct walk *walk)
{
	if (walk->at.is_return)
		return judge_return(walk, walk->at.pc) != NO_RETURN || is_at_zeroed_link(walk);
	const struct cached_mapping *mapping = walk_mapping_of(walk, walk->at.pc, false);
	return mapping && !mapping->is_data;
}

static bool return_to(struct walk *walk, uint64_t pc, uint64_t sp)
{
	walk->at.pc = pc & walk->pointer_mask;
	walk->at.is_return = true;
	walk->at.registers[walk->cpu->sp] = sp;
	walk->at.known &= REGISTER_BIT(walk->cpu->sp) | REGISTER_BIT(walk->cpu->fp);
	return true;
}

// `pc` is a possible return address.
static struct step_rule rule_for_return(const struct walk *walk, uint64_t pc)
{
	pc &= walk->pointer_mask;
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc, true);
	return unwinder_rule_at(walk->unwinder, mapping->module,
				pc_key_of(walk->cpu, mapping, pc, true));
}

// After a step that left the stack pointer too low. If the frame that we are now in has a record,
// its frame pointer points to that, and its rule says how far below the stack pointer is.
static void raise_stack_pointer(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	struct step_rule rule = rule_for_return(walk, walk->at.pc);
	uint64_t sp =
		walk->at.registers[cpu->fp] + cpu->record_offset - rule.fp_offset - rule.cfa_offset;
	if (rule.kind == STEP_FROM_SP && walk_knows(walk, cpu->fp) &&
	    rule.return_offset == rule.fp_offset + cpu->word_size &&
	    sp - sp_of(walk) < LARGEST_FRAME)
		walk->at.registers[cpu->sp] = sp;
}

// To align an x86 frame, GCC makes its record from a copy of the return address. Among the
// registers that it then saves is the caller's stack pointer, which has the original just below it.
static uint64_t sp_above_record(const struct walk *walk, uint64_t record, uint64_t pc)
{
	uint64_t word = walk->cpu->word_size, above = record + 2 * word, saved, original;
	for (uint64_t i = 1; !cpu_has_link(walk->cpu) && i <= MAX_PUSHED_REGISTERS; i++)
		if (read_word(walk, record - i * word, &saved) &&
		    saved - above <= LARGEST_ALIGNMENT &&
		    read_word(walk, saved - word, &original) && original == pc)
			return saved;
	return above;
}

static bool step_by_frame_pointer(struct walk *walk, bool has_code)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t fp = walk->at.registers[cpu->fp], record = fp + cpu->record_offset, saved_fp, pc;
	if (!walk_knows(walk, cpu->fp))
		return false;
	if (!fp && walk->at.came_by_frame_pointer)
		return walk_stop(walk, END_ENTRY);
	if (record < sp_of(walk) || record % cpu->word_size)
		return false;
	if (!read_word(walk, record, &saved_fp) || !read_word(walk, record + cpu->word_size, &pc))
		// Only a chain that has held so far says anything about the size of the dump.
		return walk->at.came_by_frame_pointer && record - sp_of(walk) < LARGEST_FRAME &&
		       walk_stop_unreadable(walk, record);
	// The frame pointer may be some outer function's, and following it would skip frames.
	if (judge_return(walk, pc) != POSSIBLE_RETURN)
		return false;
	return_to(walk, pc,
		  has_code ? sp_above_record(walk, record, pc)
			   : record + 2 * (uint64_t)cpu->word_size);
	walk->at.registers[cpu->fp] = saved_fp;
	walk->at.came_by_frame_pointer = true;
	if (!cpu->record_ends_frame)
		raise_stack_pointer(walk);
	return true;
}

// The link register is stale once a function has made a call, and then points into that function.
// So if it points into another module it is the way out, unless the frame's record has it too.
static bool step_by_link(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	if (!walk_knows(walk, cpu->link))
		return false;
	uint64_t link = walk->at.registers[cpu->link] & walk->pointer_mask, recorded;
	if (judge_return(walk, link) == NO_RETURN)
		return false;
	const struct module *caller = walk_mapping_of(walk, link, true)->module;
	uint64_t record = walk->at.registers[cpu->fp] + cpu->record_offset;
	if (caller == walk->module || (caller->jit && walk->module && walk->module->jit) ||
	    (read_word(walk, record + cpu->word_size, &recorded) &&
	     (recorded & walk->pointer_mask) == link))
		return false;
	return_to(walk, link, sp_of(walk));
	walk->at.came_by_frame_pointer = true;
	raise_stack_pointer(walk);
	return true;
}

// The first of so many words on the stack that is a possible return address, and where it is.
static bool find_return(const struct walk *walk, unsigned words, uint64_t *pc, uint64_t *slot)
{
	for (*slot = sp_of(walk); words-- && read_word(walk, *slot, pc);
	     *slot += walk->cpu->word_size)
		if (judge_return(walk, *pc) != NO_RETURN)
			return true;
	return false;
}

// A stub leaves the callee-saved registers alone. The lazy half of an x86 one pushes up to two
// words, and neither is an address of code.
static bool step_out_of_stub(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	struct cfi_row row = { .cfa = { .kind = CFI_IN_REGISTER, .column = cpu->sp },
			       .return_column = cpu_has_link(cpu) ? cpu->link : cpu->pc };
	uint64_t pc, slot;
	if (!cpu_has_link(cpu)) {
		if (!find_return(walk, 3, &pc, &slot))
			return false;
		row.cfa.value = (int32_t)(slot - sp_of(walk)) + cpu->word_size;
		row.registers[cpu->pc] =
			(struct cfi_rule){ .kind = CFI_AT_OFFSET, .value = -cpu->word_size };
	}
	return walk_step_by_row(walk, &row) &&
	       (walk_is_plausible(walk) || walk_stop(walk, END_NO_RULES));
}

// What is on a stack may be stale, but if the first return address is the outermost frame's, there
// can be none in between. This gets out of start-up code that never returns, as musl's.
static bool step_to_outermost(struct walk *walk)
{
	uint64_t pc, slot;
	return find_return(walk, MAX_WORDS_SEARCHED, &pc, &slot) &&
	       rule_for_return(walk, pc).kind == STEP_OUTERMOST &&
	       return_to(walk, pc, slot + walk->cpu->word_size);
}

// call *%gs:0x10
static bool follows_system_call(const struct walk *walk, uint64_t pc)
{
	static const struct bytes call = CODE("\x65\xff\x15\x10\0\0\0");
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc, true);
	struct site site;
	return mapping &&
	       site_of(mapping->module, pc_key_of(walk->cpu, mapping, pc, true), &site) &&
	       bytes_start_with(site_code_at(&site, site.pc - call.size), call.at, call.size);
}

// Every system call of an i386 program goes through the vDSO, which pushes %ecx, %edx and %ebp.
// Other C libraries than glibc call it in other ways, but a sample in the kernel is surely past the
// pushes.
static bool step_out_of_system_call(struct walk *walk)
{
	enum {
		PUSHED = 3 * 4
	};
	bool is_in_kernel = walk->request->sample->mode == MODE_KERNEL;
	uint64_t sp = sp_of(walk), pc;
	for (int pushed = PUSHED; pushed >= 0; pushed -= 4) {
		if (!read_word(walk, sp + pushed, &pc) ||
		    !(follows_system_call(walk, pc) ||
		      (is_in_kernel && pushed == PUSHED && judge_return(walk, pc) != NO_RETURN)))
			continue;
		if (pushed == PUSHED)
			read_word(walk, sp, &walk->at.registers[walk->cpu->fp]);
		return return_to(walk, pc, sp + pushed + 4);
	}
	return false;
}

// The vDSO calls nothing outside itself, so what returns to it from elsewhere is a signal handler.
static bool step_through_signal(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	const struct trampoline *trampoline = cpu->trampolines;
	struct position before = walk->at;
	struct cfi_row row;
	uint64_t information;
	if (cpu->arch == ARCH_I386 && read_word(walk, sp_of(walk) + 4, &information) &&
	    information != sp_of(walk) + 12)
		trampoline = &cpu->trampolines[2];
	make_signal_row(cpu, trampoline, &row);
	if (walk_step_by_row(walk, &row) && walk_is_plausible(walk))
		return true;
	walk->at = before;
	return false;
}

static bool step_out_of_missing_vdso(struct walk *walk)
{
	if (walk->at.is_return)
		return walk->callee_module != walk->module->id && step_through_signal(walk);
	return walk->cpu->arch == ARCH_I386 && step_out_of_system_call(walk);
}

static enum stack_end why_no_rules(struct module *module)
{
	if (!module)
		return END_NO_MAP;
	if (module->kind == MODULE_ANONYMOUS || module_binary(module))
		return END_NO_RULES;
	return module->found == FIND_CHANGED ? END_BINARY_CHANGED : END_BINARY_MISSING;
}

bool walk_step_without_rules(struct walk *walk)
{
	struct site site;
	struct module *module = walk->module;
	bool has_code = module && site_of(module, walk->place, &site);
	bool is_innermost = !walk->at.is_return;
	walk->end = why_no_rules(module);
	if (has_code && is_innermost && binary_is_in_plt(site.binary, site.pc))
		return step_out_of_stub(walk);
	if (!has_code && module && module->kind == MODULE_VDSO && step_out_of_missing_vdso(walk))
		return true;
	// Thumb code keeps no chain, so on ARM the frame pointer is likely some outer function's.
	bool may_be_chained =
		!has_code || walk->cpu->arch != ARCH_ARM || walk->at.came_by_frame_pointer;
	if (step_by_link(walk) || (may_be_chained && step_by_frame_pointer(walk, has_code)))
		return true;
	return has_code && walk->end == END_NO_RULES &&
	       !(is_innermost && cpu_has_link(walk->cpu)) && step_to_outermost(walk);
}
