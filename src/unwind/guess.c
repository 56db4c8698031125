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

static bool return_to(struct walk *walk, uint64_t pc, uint64_t sp)
{
	walk->at.pc = pc & walk->pointer_mask;
	walk->at.is_return = true;
	walk->at.registers[walk->cpu->sp] = sp;
	walk->at.known &= REGISTER_BIT(walk->cpu->sp) | REGISTER_BIT(walk->cpu->fp);
	return true;
}

// After a step that left the stack pointer too low. If the frame that we are now in has a record,
// its frame pointer points to that, and its rule says how far below the stack pointer is.
static void raise_stack_pointer(struct walk *walk)
{
	const struct cpu *cpu = walk->cpu;
	struct step_rule rule = walk_rule_for_return(walk, walk->at.pc);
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
		if (walk_read_word(walk, record - i * word, &saved) &&
		    saved - above <= LARGEST_ALIGNMENT &&
		    walk_read_word(walk, saved - word, &original) && original == pc)
			return saved;
	return above;
}

static bool step_by_frame_pointer(struct walk *walk, bool has_code)
{
	const struct cpu *cpu = walk->cpu;
	uint64_t fp = walk->at.registers[cpu->fp], record = fp + cpu->record_offset, saved_fp, pc;
	if (!walk_knows(walk, cpu->fp) || record < sp_of(walk) || record % cpu->word_size)
		return false;
	if (!walk_read_word(walk, record, &saved_fp) ||
	    !walk_read_word(walk, record + cpu->word_size, &pc))
		// Only a chain that has held so far says anything about the size of the dump.
		return walk->at.came_by_frame_pointer && record - sp_of(walk) < LARGEST_FRAME &&
		       walk_stop_unreadable(walk, record);
	// The frame pointer may be some outer function's, and following it would skip frames.
	if (walk_judge_return(walk, pc) != POSSIBLE_RETURN ||
	    walk_may_skip_frames(walk, record, pc))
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
	if (walk_judge_return(walk, link) == NO_RETURN)
		return false;
	const struct module *caller = walk_mapping_of(walk, link, true)->module;
	uint64_t record = walk->at.registers[cpu->fp] + cpu->record_offset;
	if (caller == walk->module || (caller->jit && walk->module && walk->module->jit) ||
	    (walk_read_word(walk, record + cpu->word_size, &recorded) &&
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
	for (*slot = sp_of(walk); words-- && walk_read_word(walk, *slot, pc);
	     *slot += walk->cpu->word_size)
		if (walk_judge_return(walk, *pc) != NO_RETURN)
			return true;
	return false;
}

// The first entry of a PLT saves the link register before it goes on to the dynamic linker.
static void allow_for_first_stub(const struct site *site, struct cfi_row *row)
{
	static const struct {
		enum arch arch;
		struct bytes push;
		int32_t size;
		unsigned instructions; // after the push, up to the jump
	} entries[] = {
		{ ARCH_AARCH64, CODE("\xf0\x7b\xbf\xa9"), 16, 4 }, // stp x16, x30, [sp, #-16]!
		{ ARCH_ARM, CODE("\x04\xe0\x2d\xe5"), 4, 3 },	   // str lr, [sp, #-4]!
	};
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		for (uint64_t back = 1; back <= entries[i].instructions; back++) {
			if (site->cpu->arch != entries[i].arch ||
			    !bytes_start_with(site_code_at(site, site->pc - 4 * back),
					      entries[i].push.at, entries[i].push.size))
				continue;
			row->cfa.value = entries[i].size;
			row->registers[site->cpu->link] =
				(struct cfi_rule){ .kind = CFI_AT_OFFSET,
						   .value = -site->cpu->word_size };
		}
	}
}

// A stub leaves the callee-saved registers alone. The lazy half of an x86 one pushes up to two
// words, and neither is an address of code.
static bool step_out_of_stub(struct walk *walk, const struct site *site)
{
	const struct cpu *cpu = walk->cpu;
	struct cfi_row row = { .cfa = { .kind = CFI_IN_REGISTER, .column = cpu->sp },
			       .return_column = cpu_has_link(cpu) ? cpu->link : cpu->pc };
	uint64_t pc, slot;
	if (cpu_has_link(cpu)) {
		allow_for_first_stub(site, &row);
	} else {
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
	       walk_rule_for_return(walk, pc).kind == STEP_OUTERMOST &&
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
		if (!walk_read_word(walk, sp + pushed, &pc) ||
		    !(follows_system_call(walk, pc) || (is_in_kernel && pushed == PUSHED &&
							walk_judge_return(walk, pc) != NO_RETURN)))
			continue;
		if (pushed == PUSHED)
			walk_read_word(walk, sp, &walk->at.registers[walk->cpu->fp]);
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
	if (cpu->arch == ARCH_I386 && walk_read_word(walk, sp_of(walk) + 4, &information) &&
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
		return step_out_of_stub(walk, &site);
	if (!has_code && module && module->kind == MODULE_VDSO && step_out_of_missing_vdso(walk))
		return true;
	if (step_by_link(walk))
		return true;
	uint64_t pc, sp;
	enum frameless frameless = has_code ? HAS_FRAME : walk_judge_innermost(walk, &pc, &sp);
	if (frameless != HAS_FRAME)
		return frameless == HAS_NO_FRAME && return_to(walk, pc, sp);
	// Thumb code keeps no chain, so on ARM the frame pointer is likely some outer function's.
	bool may_be_chained =
		!has_code || walk->cpu->arch != ARCH_ARM || walk->at.came_by_frame_pointer;
	if (may_be_chained && step_by_frame_pointer(walk, has_code))
		return true;
	return has_code && walk->end == END_NO_RULES &&
	       !(is_innermost && cpu_has_link(walk->cpu)) && step_to_outermost(walk);
}
