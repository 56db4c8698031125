// Rows of call frame information: reduced to rules where they can be, and interpreted where not.
#include "dwarf/expression.h"
#include "unwind/walk.h"

// How far past its entry point a program's start-up code may go without rules.
#define LONGEST_START_CODE 128
// The kernel builds a signal frame just below the interrupted one, unless it changes stacks.
#define LARGEST_SIGNAL_FRAME (64 * KIB)

// glibc's dynamic linker starts in assembly that has no rules.
static bool is_start_code(struct binary *binary, uint64_t address)
{
	uint64_t entry = binary_elf(binary)->entry;
	struct fde fde;
	if (!entry || address - entry >= LONGEST_START_CODE)
		return false;
	for (uint64_t at = entry; at < address; at++)
		if (binary_find_fde(binary, at, &fde))
			return false;
	struct symbol symbol;
	return !binary_symbol_at(binary, SYMBOLS_OF_CODE, address, &symbol) ||
	       symbol.start == entry || starts_with(symbol.name, "_dl_start_user");
}

static bool fits(int32_t value, unsigned bits)
{
	return value >= -(1 << (bits - 1)) && value < 1 << (bits - 1);
}

static struct step_rule reduce(const struct unwind_arch *arch, const struct cfi_row *row)
{
	const struct cfi_rule *ra = &row->registers[row->return_column],
			      *fp = &row->registers[arch->fp];
	if (ra->kind == CFI_UNDEFINED)
		return (struct step_rule){ .kind = STEP_OUTERMOST };
	bool is_fp_saved = fp->kind == CFI_AT_OFFSET && fp->value && fits(fp->value, 16);
	bool is_simple =
		row->cfa.kind == CFI_IN_REGISTER && fits(row->cfa.value, 24) &&
		(row->cfa.column == arch->sp || row->cfa.column == arch->fp) &&
		ra->kind == CFI_AT_OFFSET && fits(ra->value, 16) &&
		(is_fp_saved || fp->kind == CFI_UNSPECIFIED || fp->kind == CFI_SAME_VALUE) &&
		row->registers[arch->sp].kind == CFI_UNSPECIFIED && !row->is_signal_frame &&
		!row->return_is_signed;
	if (!is_simple)
		return (struct step_rule){ .kind = STEP_INTERPRET };
	return (struct step_rule){
		.kind = row->cfa.column == arch->sp ? STEP_FROM_SP : STEP_FROM_FP,
		.cfa_offset = row->cfa.value,
		.return_offset = (int16_t)ra->value,
		.fp_offset = (int16_t)(is_fp_saved ? fp->value : 0),
	};
}

static struct step_rule find_rule(const struct unwind_arch *arch, struct module *module,
				  uint64_t offset)
{
	uint64_t address;
	struct fde fde;
	struct cfi_row row;
	struct binary *binary = module_address_of(module, offset, &address);
	if (!binary || binary_elf(binary)->arch != arch->arch)
		return (struct step_rule){ .kind = STEP_NO_RULES };
	const struct cfi *cfi = binary_find_fde(binary, address, &fde);
	if (!cfi)
		return (struct step_rule){ .kind = is_start_code(binary, address) ? STEP_OUTERMOST
										  : STEP_NO_RULES };
	return cfi_row_at(cfi, &fde, address, &row) ? reduce(arch, &row)
						    : (struct step_rule){ .kind = STEP_INTERPRET };
}

struct step_rule unwinder_make_rule(struct unwinder *unwinder, const struct unwind_arch *arch,
				    struct module *module, uint64_t offset, uint64_t hash)
{
	struct cached_rule cached = { offset, module->id, find_rule(arch, module, offset) };
	// A rule made for the wrong CPU must not reach the samples of the right one.
	if (!module->binary || binary_elf(module->binary)->arch == arch->arch)
		(void)table_push(&unwinder->rule_table, hash, &unwinder->rules, cached);
	return cached.rule;
}

struct interpretation {
	struct walk *walk;
	const struct elf *elf;
	uint64_t bias; // of the current binary
	struct cfi_row row;
	uint64_t cfa;
	bool is_unreadable;
	uint64_t unreadable_address;
};

static bool read_stack(struct interpretation *in, uint64_t address, unsigned size, uint64_t *value)
{
	if (walk_read(in->walk, address, size, value))
		return true;
	in->is_unreadable = true;
	in->unreadable_address = address;
	return false;
}

// An expression may also look at the code or at a constant, which the binary has.
static bool read_stack_or_binary(void *context, uint64_t address, unsigned size, uint64_t *value)
{
	struct interpretation *in = context;
	if (read_stack(in, address, size, value))
		return true;
	struct bytes bytes = elf_bytes_at(in->elf, address - in->bias);
	struct cursor c =
		cursor_over(bytes.size ? bytes : walk_code_at(in->walk, address), in->walk->swap);
	*value = take_uint(&c, size);
	in->is_unreadable = c.failed;
	return !c.failed;
}

static bool evaluate(struct interpretation *in, const struct cfi_rule *rule,
		     const uint64_t *initial, uint64_t *value)
{
	const struct walk *walk = in->walk;
	struct expression_context context = {
		.registers = walk->registers,
		.known_registers = walk->known,
		.read = read_stack_or_binary,
		.context = in,
		.address_size = walk->arch->word_size,
		.swap = walk->swap,
	};
	return expression_evaluate((struct bytes){ rule->expression, rule->value }, &context,
				   initial, value);
}

static bool current_value(const struct walk *walk, unsigned column, uint64_t *value)
{
	*value = walk_knows(walk, column) ? walk->registers[column] : 0;
	return walk_knows(walk, column);
}

static bool read_saved(struct interpretation *in, unsigned column, uint64_t address,
		       uint64_t *value)
{
	const struct walk *walk = in->walk;
	// Below the stack pointer it has been popped already, and the register holds it again.
	if (address < walk->registers[walk->arch->sp] && column != in->row.return_column)
		return current_value(walk, column, value);
	return read_stack(in, address, walk->arch->word_size, value);
}

// The value that a register had in the caller.
static bool recover(struct interpretation *in, unsigned column, uint64_t *value)
{
	const struct walk *walk = in->walk;
	const struct cfi_rule *rule = &in->row.registers[column];
	switch (rule->kind) {
	case CFI_UNSPECIFIED:
		if (column != walk->arch->sp)
			return walk->arch->callee_saved >> column & 1 &&
			       current_value(walk, column, value);
		*value = in->cfa;
		return true;
	case CFI_SAME_VALUE:
		return current_value(walk, column, value);
	case CFI_AT_OFFSET:
		return read_saved(in, column, in->cfa + rule->value, value);
	case CFI_IS_OFFSET:
		*value = in->cfa + rule->value;
		return true;
	case CFI_IN_REGISTER:
		return current_value(walk, rule->column, value);
	case CFI_AT_EXPRESSION:
		return evaluate(in, rule, &in->cfa, value) && read_saved(in, column, *value, value);
	case CFI_IS_EXPRESSION:
		return evaluate(in, rule, &in->cfa, value);
	default:
		return false;
	}
}

static bool find_cfa(struct interpretation *in)
{
	const struct cfi_rule *rule = &in->row.cfa;
	if (rule->kind == CFI_IS_EXPRESSION)
		return evaluate(in, rule, NULL, &in->cfa);
	bool is_known = current_value(in->walk, rule->column, &in->cfa);
	in->cfa += rule->value;
	return is_known;
}

static bool find_row(struct interpretation *in)
{
	struct walk *walk = in->walk;
	uint64_t address;
	struct fde fde;
	struct binary *binary = module_address_of(walk->module, walk->offset, &address);
	const struct cfi *cfi = binary ? binary_find_fde(binary, address, &fde) : NULL;
	if (!cfi || !cfi_row_at(cfi, &fde, address, &in->row))
		return false;
	in->elf = binary_elf(binary);
	in->bias = walk->pc - walk->is_return - address;
	return true;
}

static void move_to_caller(struct interpretation *in)
{
	uint64_t registers[CFI_COLUMNS] = { 0 }, known = 0;
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		known |= (uint64_t)recover(in, column, &registers[column]) << column;
	memcpy(in->walk->registers, registers, sizeof registers);
	in->walk->known = known;
}

bool walk_interpret(struct walk *walk)
{
	struct interpretation in = { .walk = walk };
	const struct unwind_arch *arch = walk->arch;
	uint64_t pc, sp, old_sp = walk->registers[arch->sp];
	if (!find_row(&in))
		return walk_stop(walk, END_BAD_RULES);
	// Expressions, such as the one for a PLT, read the program counter.
	int pc_column = arch->from_perf[arch->perf_pc] - 1;
	if (pc_column >= 0) {
		walk->registers[pc_column] = walk->pc;
		walk->known |= UINT64_C(1) << pc_column;
	}
	if (!find_cfa(&in) || !recover(&in, in.row.return_column, &pc) ||
	    !recover(&in, arch->sp, &sp))
		return in.is_unreadable ? walk_stop_unreadable(walk, in.unreadable_address)
					: walk_stop_unknown_register(walk);
	if (in.row.is_signal_frame)
		walk->is_on_other_stack |= sp - old_sp > LARGEST_SIGNAL_FRAME;
	else if (sp < old_sp || (sp == old_sp && walk->is_return))
		return walk_stop(walk, END_BAD_RULES);
	move_to_caller(&in);
	walk->pc = pc;
	walk->is_return = !in.row.is_signal_frame;
	walk->came_by_frame_pointer = false;
	return true;
}
