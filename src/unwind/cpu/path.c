#include "unwind/cpu/path.h"

#define LARGEST_FRAME (1 << 28)

static const struct value unknown = { .kind = VALUE_UNKNOWN };

static struct value first_value(unsigned column)
{
	return (struct value){ 0, VALUE_IS, column };
}

static bool is_same(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static struct value plus(struct value value, int64_t amount)
{
	int64_t offset = value.offset + amount;
	if (!amount)
		return value;
	if (value.kind != VALUE_IS || offset < -LARGEST_FRAME || offset > LARGEST_FRAME)
		return unknown;
	return (struct value){ (int32_t)offset, VALUE_IS, value.base };
}

static bool is_among(uint64_t registers, unsigned column)
{
	return column < CFI_COLUMNS && registers >> column & 1;
}

static bool points_into_stack(const struct cpu *cpu, unsigned column)
{
	return column == cpu->sp || is_among(cpu->frame_registers, column);
}

static void set(struct path *path, unsigned column, struct value value)
{
	if (column >= CFI_COLUMNS)
		return;
	path->registers[column] = value;
	path->written = column;
}

void path_start(struct path *path, const struct cpu *cpu, uint64_t address, bool is_thumb)
{
	path->cpu = cpu;
	path->address = address;
	path->is_thumb = is_thumb;
	path->is_decided = false;
	path->written = NO_REGISTER;
	path->saved_count = 0;
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		path->registers[column] = first_value(column);
}

struct transfer path_run(struct path *path, struct bytes code)
{
	struct cursor c = code_cursor(code);
	path->last_written = path->written;
	path->written = NO_REGISTER;
	struct transfer transfer = path->cpu->run(path, &c);
	path->address += code.size - c.left;
	return c.failed ? flow_of(FLOW_NOWHERE) : transfer;
}

void path_add(struct path *path, unsigned to, unsigned from, int64_t amount)
{
	bool is_followed =
		points_into_stack(path->cpu, from) ||
		(from < CFI_COLUMNS && (from == path->last_written || to == path->cpu->pc));
	set(path, to, is_followed ? plus(path->registers[from], amount) : unknown);
}

void path_forget(struct path *path, unsigned column)
{
	set(path, column, unknown);
}

static struct value word_at(const struct path *path, struct value address)
{
	if (address.kind != VALUE_IS)
		return unknown;
	for (size_t i = 0; i < path->saved_count; i++)
		if (is_same(path->saved[i].address, address))
			return first_value(path->saved[i].column);
	// Anything else below the first stack pointer was put there later.
	if (address.base == path->cpu->sp && address.offset < 0)
		return unknown;
	return (struct value){ address.offset, VALUE_AT, address.base };
}

void path_load(struct path *path, unsigned to, unsigned base, int64_t offset)
{
	set(path, to,
	    points_into_stack(path->cpu, base) ? word_at(path, plus(path->registers[base], offset))
					       : unknown);
}

static const struct saved_register *find_saved(const struct path *path, unsigned column)
{
	for (size_t i = 0; i < path->saved_count; i++)
		if (path->saved[i].column == column)
			return &path->saved[i];
	return NULL;
}

// Only the first store of a register can be the one that saves it.
void path_store(struct path *path, unsigned from, unsigned base, int64_t offset)
{
	const struct cpu *cpu = path->cpu;
	if (base != cpu->sp || from >= CFI_COLUMNS ||
	    !(from == cpu->link || is_among(cpu->callee_saved, from)) ||
	    !is_same(path->registers[from], first_value(from)) || find_saved(path, from) ||
	    path->saved_count == MAX_SAVED_REGISTERS)
		return;
	path->saved[path->saved_count++] =
		(struct saved_register){ plus(path->registers[base], offset), from };
}

void path_push(struct path *path, unsigned from)
{
	const struct cpu *cpu = path->cpu;
	path_add(path, cpu->sp, cpu->sp, -cpu->word_size);
	path_store(path, from, cpu->sp, 0);
}

void path_pop(struct path *path, unsigned to)
{
	const struct cpu *cpu = path->cpu;
	path_load(path, to, cpu->sp, 0);
	path_add(path, cpu->sp, cpu->sp, cpu->word_size);
}

void path_return(struct path *path)
{
	if (cpu_has_link(path->cpu))
		path_add(path, path->cpu->pc, path->cpu->link, 0);
	else
		path_pop(path, path->cpu->pc);
}

bool path_leave_by_row(struct path *path, const struct cfi_row *row)
{
	const struct cpu *cpu = path->cpu;
	if (row->cfa.kind != CFI_IN_REGISTER || !points_into_stack(cpu, row->cfa.column) ||
	    row->is_signal_frame || row->registers[cpu->sp].kind != CFI_UNSPECIFIED)
		return false;
	struct value cfa = plus(path->registers[row->cfa.column], row->cfa.value);
	for (unsigned column = 0; column < CFI_COLUMNS; column++) {
		const struct cfi_rule *rule = &row->registers[column];
		if (rule->kind == CFI_AT_OFFSET)
			set(path, column, word_at(path, plus(cfa, rule->value)));
		else if (rule->kind != CFI_UNSPECIFIED && rule->kind != CFI_SAME_VALUE)
			path_forget(path, column);
	}
	set(path, cpu->sp, cfa);
	set(path, cpu->pc, path->registers[row->return_column]);
	return true;
}

static struct cfi_rule rule_at_offset(int32_t offset)
{
	return (struct cfi_rule){ .kind = CFI_AT_OFFSET, .value = offset };
}

static struct cfi_rule rule_in_register(unsigned column, int32_t offset)
{
	return (struct cfi_rule){ .kind = CFI_IN_REGISTER, .column = column, .value = offset };
}

static struct cfi_rule rule_for(struct value value, unsigned column, struct value cfa)
{
	if (is_same(value, first_value(column)))
		return (struct cfi_rule){ .kind = CFI_SAME_VALUE };
	if (value.kind == VALUE_AT && value.base == cfa.base && value.offset < cfa.offset)
		return rule_at_offset(value.offset - cfa.offset);
	return (struct cfi_rule){ .kind = CFI_UNDEFINED };
}

static unsigned return_column_of(const struct cpu *cpu)
{
	return cpu_has_link(cpu) ? cpu->link : cpu->pc;
}

bool path_row_at_start(const struct path *path, struct cfi_row *row)
{
	const struct cpu *cpu = path->cpu;
	struct value cfa = path->registers[cpu->sp];
	if (cfa.kind != VALUE_IS || !points_into_stack(cpu, cfa.base) ||
	    (cfa.base == cpu->sp && cfa.offset < 0))
		return false;
	unsigned returns = return_column_of(cpu);
	*row = (struct cfi_row){ rule_in_register(cfa.base, cfa.offset), .return_column = returns };
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		if (is_among(cpu->callee_saved, column))
			row->registers[column] = rule_for(path->registers[column], column, cfa);
	row->registers[returns] = rule_for(path->registers[cpu->pc], returns, cfa);
	return row->registers[returns].kind != CFI_UNDEFINED;
}

// A frame pointer that is part of the chain is surer than the stack pointer, which a loop may move.
static unsigned frame_base(const struct path *path)
{
	const struct cpu *cpu = path->cpu;
	const struct saved_register *record = find_saved(path, cpu->fp);
	if (record && is_same(record->address, plus(path->registers[cpu->fp], cpu->record_offset)))
		return cpu->fp;
	if (path->registers[cpu->sp].kind == VALUE_IS)
		return cpu->sp;
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		if (is_among(cpu->frame_registers, column) &&
		    path->registers[column].base == cpu->sp)
			return column;
	return cpu->sp;
}

bool path_row_at_end(const struct path *path, struct cfi_row *row)
{
	const struct cpu *cpu = path->cpu;
	unsigned base = frame_base(path), returns = return_column_of(cpu);
	struct value now = path->registers[base];
	int32_t pushed = cpu_has_link(cpu) ? 0 : cpu->word_size;
	if (now.kind != VALUE_IS || now.base != cpu->sp || now.offset > 0)
		return false;
	*row = (struct cfi_row){ rule_in_register(base, pushed - now.offset),
				 .return_column = returns };
	row->registers[returns] = pushed ? rule_at_offset(-pushed)
					 : rule_for(path->registers[returns], returns, unknown);
	for (size_t i = 0; i < path->saved_count; i++) {
		struct saved_register saved = path->saved[i];
		row->registers[saved.column] =
			saved.address.kind == VALUE_IS
				? rule_at_offset(saved.address.offset - pushed)
				: (struct cfi_rule){ .kind = CFI_UNDEFINED };
	}
	return row->registers[returns].kind != CFI_UNDEFINED;
}
