#include "unwind/rows.h"

// How far past its entry point a program's start-up code may go without rules.
#define LONGEST_START_CODE 256
// What a thread's start may do between its first function's return and its exit.
#define LONGEST_THREAD_EPILOGUE 6

void make_signal_row(const struct cpu *cpu, const struct trampoline *trampoline,
		     struct cfi_row *row)
{
	*row = (struct cfi_row){ .cfa = { .kind = CFI_IN_REGISTER, .column = cpu->sp },
				 .return_column = cpu->pc,
				 .is_signal_frame = true };
	for (int i = 0; i < cpu->context_count; i++)
		if (cpu->context_order[i] != NO_REGISTER)
			row->registers[cpu->context_order[i]] =
				(struct cfi_rule){ .kind = CFI_AT_OFFSET,
						   .value = trampoline->context_offset +
							    i * cpu->word_size };
}

// A handler returns to the start of one. A sample may be anywhere in it, or in its system call.
static const struct trampoline *trampoline_at(const struct site *site)
{
	for (const struct trampoline *each = site->cpu->trampolines; each->code.size; each++)
		for (size_t back = 0; back <= (site->is_return ? 0 : each->code.size); back++)
			if (bytes_start_with(site_code_at(site, site->pc - back), each->code.at,
					     each->code.size))
				return each;
	return NULL;
}

// What glibc's makecontext() has a coroutine return to: mov %rbx, %rsp; mov (%rsp), %rdi.
static bool is_context_start(const struct site *site)
{
	static const struct bytes start = CODE("\x48\x89\xdc\x48\x8b\x3c\x24");
	static const struct bytes landing_pad = CODE("\xf3\x0f\x1e\xfa");
	struct bytes code = site_code_at(site, site->pc);
	if (bytes_start_with(code, landing_pad.at, landing_pad.size))
		code = bytes_from(code, landing_pad.size);
	return site->cpu->arch == ARCH_X86_64 && site->is_return &&
	       bytes_start_with(code, start.at, start.size);
}

bool is_synthetic_return_site(const struct site *site)
{
	return trampoline_at(site) || is_context_start(site);
}

// The runtime calls these from a signal handler, as if the interrupted instruction had.
static bool is_injected_by_go(const char *function)
{
	return same_string(function, "runtime.asyncPreempt") ||
	       same_string(function, "runtime.sigpanic") ||
	       same_string(function, "runtime.sigpanic0");
}

static enum row_kind row_of_go_frame(const struct cpu *cpu, const struct go_frame *frame,
				     struct cfi_row *row)
{
	// What mcall() runs never returns: the goroutine is put aside, and is no caller of it.
	if (frame->flags & GO_TOP_FRAME || same_string(frame->function, "runtime.mcall"))
		return ROW_OUTERMOST;
	if (frame->flags & GO_WRITES_SP)
		return ROW_SWITCHES_STACKS;
	if (frame->size > GIB)
		return ROW_DAMAGED;
	bool has_link = cpu_has_link(cpu);
	int32_t size = (int32_t)frame->size + (has_link ? 0 : cpu->word_size);
	*row = (struct cfi_row){ { .kind = CFI_IN_REGISTER, .column = cpu->sp, .value = size },
				 .return_column = has_link ? cpu->link : cpu->pc,
				 .is_signal_frame =
					 !has_link && is_injected_by_go(frame->function) };
	if (size)
		row->registers[row->return_column] =
			(struct cfi_rule){ .kind = CFI_AT_OFFSET,
					   .value = has_link ? -size : -cpu->word_size };
	return ROW_SURE;
}

// Go's own table comes first: its DWARF knows of neither entry points nor changes of stack.
// `*used` becomes the description, if the row is from one.
static enum row_kind look_in_tables(const struct site *site, struct cfi_row *row, struct fde *used)
{
	uint64_t address = site_instruction(site);
	struct go_frame go_frame;
	struct fde fde;
	if (binary_go_frame_at(site->binary, address, &go_frame))
		return row_of_go_frame(site->cpu, &go_frame, row);
	const struct cfi *cfi = binary_find_fde(site->binary, address, &fde);
	if (!cfi)
		return site->cpu->arch == ARCH_ARM
			       ? exidx_row_at(binary_elf(site->binary), address, row)
			       : ROW_NONE;
	*used = fde;
	if (!cfi_row_at(cfi, &fde, address, row))
		return ROW_DAMAGED;
	return row->registers[row->return_column].kind == CFI_UNDEFINED ? ROW_OUTERMOST : ROW_SURE;
}

enum row_kind find_row_in_tables(const struct site *site, struct cfi_row *row)
{
	struct fde used;
	return look_in_tables(site, row, &used);
}

// The dynamic linker starts in assembly that has no rules, and so does all that uses musl or ARM.
static bool is_program_start(const struct site *site)
{
	const struct elf *elf = binary_elf(site->binary);
	uint64_t entry = elf->entry;
	uint64_t start = site->cpu->arch == ARCH_ARM ? entry & ~UINT64_C(1) : entry;
	struct symbol symbol;
	if (!entry || site->pc - start >= LONGEST_START_CODE)
		return false;
	if (binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site_instruction(site), &symbol) &&
	    symbol.start != start && !(symbol.flags & SYMBOL_UNSIZED))
		return false;
	// A library's entry point may be just its first function, which returns.
	bool is_program = elf->type == ET_EXEC || elf_find_segment(elf, PT_INTERP);
	return code_runs_into(site, start) && (is_program || !code_returns(site));
}

// The call that clone() makes in a new thread is followed by the system call that ends it.
static bool is_thread_start(const struct site *site)
{
	struct bytes code = site_code_at(site, site->pc);
	for (const struct bytes *exit = site->cpu->thread_exits; site->is_return && exit->size;
	     exit++)
		for (size_t skip = 0; skip <= LONGEST_THREAD_EPILOGUE; skip++)
			if (bytes_start_with(bytes_from(code, skip), exit->at, exit->size))
				return true;
	return false;
}

// The way from a function's start is real code. The way on may pass a call that never returns, and
// run into data.
static bool prefers_prologue(const struct site *site)
{
	struct symbol symbol;
	return site->is_return &&
	       binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site_instruction(site), &symbol) &&
	       !(symbol.flags & SYMBOL_UNSIZED) && !strstr(symbol.name, ".cold");
}

// A way out by some other register may be to another stack, as where fibers are switched.
static bool may_switch_stacks(const struct site *site, const struct cfi_row *row)
{
	struct symbol symbol;
	return row->cfa.column != site->cpu->sp && row->cfa.column != site->cpu->fp &&
	       binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site_instruction(site), &symbol);
}

static bool row_from_way_out(const struct site *site, struct cfi_row *row)
{
	struct cfi_row in;
	if (!row_from_epilogue(site, !site->is_return && cpu_has_link(site->cpu), row))
		return false;
	if (row->rests_on_guess && row_from_prologue(site, &in) && !in.rests_on_guess)
		*row = in;
	else if (site->cpu->reports_writes && may_switch_stacks(site, row) &&
		 row_from_prologue(site, &in) && in.cfa.kind == CFI_IN_REGISTER &&
		 in.cfa.column == site->cpu->sp)
		*row = in;
	return true;
}

static enum row_kind find_row_in_code(const struct site *site, struct cfi_row *row)
{
	if (binary_is_in_plt(site->binary, site->pc))
		return ROW_NONE;
	if (is_thread_start(site) || is_program_start(site))
		return ROW_OUTERMOST;
	bool is_up_first = prefers_prologue(site);
	return (is_up_first && row_from_prologue(site, row)) || row_from_way_out(site, row) ||
			       (!is_up_first && row_from_prologue(site, row))
		       ? ROW_GUESSED
		       : ROW_NONE;
}

bool find_second_row(const struct site *site, struct cfi_row *row)
{
	bool has_run_on = find_row_in_tables(site, row) == ROW_NONE && !prefers_prologue(site);
	return has_run_on ? row_from_prologue(site, row) : row_from_epilogue(site, false, row);
}

// Where there is a link register, tables are often made for exceptions alone, and are wrong in
// prologues and epilogues: always on ARM, and from Clang before release 15 on the others.
static void correct_innermost_row(const struct site *site, struct found_row *found)
{
	struct cfi_row row;
	if (!row_from_epilogue(site, true, &row))
		return;
	found->row = row;
	// It is not always certain which of ARM's two instruction sets the code is in.
	found->kind = site->cpu->arch == ARCH_ARM ? ROW_GUESSED : ROW_SURE;
}

// Looking at the code costs a page fault, so it is done only where the tables leave room for doubt:
// a planted address may follow the very end of another function, or be covered by wrong rules.
static bool may_be_synthetic_return(const struct site *site, const struct found_row *found,
				    uint64_t code_end)
{
	return found->kind != ROW_SURE || found->row.is_signal_frame || cpu_has_link(site->cpu) ||
	       (site->is_return && code_end == site->pc);
}

void find_row(const struct site *site, struct found_row *found)
{
	found->fde.end = 0;
	found->kind = look_in_tables(site, &found->row, &found->fde);
	found->is_synthetic_return = false;
	if (may_be_synthetic_return(site, found, found->fde.end) &&
	    is_synthetic_return_site(site)) {
		const struct trampoline *trampoline = trampoline_at(site);
		found->is_synthetic_return = true;
		found->kind = trampoline ? ROW_SURE : ROW_OUTERMOST;
		if (trampoline)
			make_signal_row(site->cpu, trampoline, &found->row);
	} else if (found->kind == ROW_NONE) {
		found->kind = find_row_in_code(site, &found->row);
	} else if (found->kind == ROW_SURE && !site->is_return && cpu_has_link(site->cpu) &&
		   !found->row.is_signal_frame) {
		correct_innermost_row(site, found);
	}
	found->has_no_frame_record = site->cpu->arch == ARCH_AARCH64 && !site->is_return &&
				     aarch64_has_no_frame_record(site, found);
}
