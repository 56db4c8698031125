// The step by a whole row, which recovers every register that the row tells of.
#include "binary/dwarf/expression.h"
#include "unwind/walk.h"

// The kernel builds a signal frame just below the interrupted one, unless it changes stacks.
#define LARGEST_SIGNAL_FRAME (64 * KIB)

struct interpretation {
	struct walk *walk;
	const struct cfi_row *row;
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

// An expression may also look at the code or at a constant, which the frame's binary has.
static bool read_stack_or_binary(void *context, uint64_t address, unsigned size, uint64_t *value)
{
	struct interpretation *in = context;
	const struct walk *walk = in->walk;
	struct site site;
	if (read_stack(in, address, size, value))
		return true;
	if (!walk->module || !site_of(walk->module, walk->place, &site))
		return false;
	uint64_t bias = walk->at.pc - walk->place.is_thumb - site.pc;
	struct cursor c =
		cursor_over(elf_bytes_at(binary_elf(site.binary), address - bias), walk->swap);
	*value = take_uint(&c, size);
	in->is_unreadable = c.failed;
	return !c.failed;
}

static bool evaluate(struct interpretation *in, const struct cfi_rule *rule,
		     const uint64_t *initial, uint64_t *value)
{
	const struct walk *walk = in->walk;
	struct expression_context context = {
		.registers = walk->at.registers,
		.known_registers = walk->at.known,
		.read = read_stack_or_binary,
		.context = in,
		.address_size = walk->cpu->word_size,
		.swap = walk->swap,
	};
	return expression_evaluate((struct bytes){ rule->expression, rule->value }, &context,
				   initial, value);
}

static bool current_value(const struct walk *walk, unsigned column, uint64_t *value)
{
	*value = walk_knows(walk, column) ? walk->at.registers[column] : 0;
	return walk_knows(walk, column);
}

// Below the stack pointer it has been popped already, and the register holds it again.
static bool read_saved(struct interpretation *in, unsigned column, uint64_t address,
		       uint64_t *value)
{
	const struct walk *walk = in->walk;
	if (address < walk->at.registers[walk->cpu->sp] && column != walk->cpu->pc)
		return current_value(walk, column, value);
	return read_stack(in, address, walk->cpu->word_size, value);
}

// The value that a register had in the caller.
static bool recover(struct interpretation *in, unsigned column, uint64_t *value)
{
	const struct walk *walk = in->walk;
	const struct cfi_rule *rule = &in->row->registers[column];
	switch (rule->kind) {
	case CFI_UNSPECIFIED:
		if (column != walk->cpu->sp)
			return (walk->cpu->callee_saved >> column & 1 ||
				column == walk->cpu->link) &&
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
	case CFI_AT_REGISTER:
		return current_value(walk, rule->column, value) &&
		       read_saved(in, column, *value + rule->value, value);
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
	const struct cfi_rule *rule = &in->row->cfa;
	if (rule->kind == CFI_IS_EXPRESSION)
		return evaluate(in, rule, NULL, &in->cfa);
	bool is_known = current_value(in->walk, rule->column, &in->cfa);
	in->cfa += rule->value;
	if (is_known && rule->kind == CFI_AT_REGISTER) {
		is_known = read_stack(in, in->cfa, in->walk->cpu->word_size, &in->cfa);
		in->cfa += in->row->cfa_offset;
	}
	if (in->row->cfa_adds_sp)
		in->cfa += in->walk->at.registers[in->walk->cpu->sp];
	return is_known;
}

// A call has overwritten the caller's link register; a signal has not.
static void recover_all(struct interpretation *in, struct position *caller)
{
	const struct cpu *cpu = in->walk->cpu;
	for (unsigned column = 0; column < CFI_COLUMNS; column++) {
		bool is_wanted = in->row->registers[column].kind != CFI_UNSPECIFIED ||
				 cpu->callee_saved >> column & 1 || column == cpu->sp;
		if (is_wanted && (column != cpu->link || in->row->is_signal_frame))
			caller->known |= (uint64_t)recover(in, column, &caller->registers[column])
					 << column;
	}
}

bool walk_step_by_row(struct walk *walk, const struct cfi_row *row)
{
	struct interpretation in = { walk, row };
	const struct cpu *cpu = walk->cpu;
	struct position *at = &walk->at;
	struct position caller = { .is_return = !row->is_signal_frame,
				   .is_on_other_stack = at->is_on_other_stack };
	uint64_t sp, old_sp = at->registers[cpu->sp];
	// Expressions, such as the one for a PLT, read the program event type.
	at->registers[cpu->pc] = at->pc;
	at->known |= REGISTER_BIT(cpu->pc);
	if (!find_cfa(&in) || !recover(&in, row->return_column, &caller.pc) ||
	    !recover(&in, cpu->sp, &sp))
		return in.is_unreadable ? walk_stop_unreadable(walk, in.unreadable_address)
					: walk_stop_unknown_register(walk);
	// On RISC-V, glibc ends a stack by naming a register that it has zeroed.
	if (!caller.pc && row->registers[row->return_column].kind == CFI_IN_REGISTER)
		return walk_stop(walk, END_ENTRY);
	if (row->is_signal_frame)
		caller.is_on_other_stack |= sp - old_sp > LARGEST_SIGNAL_FRAME;
	else if (sp < old_sp || (sp == old_sp && at->is_return))
		return walk_stop(walk, END_BAD_RULES);
	recover_all(&in, &caller);
	*at = caller;
	return true;
}
