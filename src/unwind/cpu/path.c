#include "unwind/cpu/path.h"

#define LARGEST_FRAME (1 << 28)

static const struct value unknown = { .kind = VALUE_UNKNOWN };

static struct value first_value(unsigned column)
{
	return (struct value){ .kind = VALUE_IS, .base = column };
}

static bool is_same(struct value a, struct value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset &&
	       a.addend == b.addend && a.adds_sp == b.adds_sp && a.is_loaded == b.is_loaded;
}

// A register as it first was, plus a constant.
static bool is_plain(struct value value)
{
	return value.kind == VALUE_IS && !value.adds_sp && !value.is_loaded;
}

static struct value plus(struct value value, int64_t amount)
{
	int32_t *term = value.kind == VALUE_AT ? &value.addend : &value.offset;
	int64_t sum = *term + amount;
	if (!amount)
		return value;
	if (value.kind == VALUE_UNKNOWN || value.is_loaded || sum < -LARGEST_FRAME ||
	    sum > LARGEST_FRAME)
		return unknown;
	*term = (int32_t)sum;
	return value;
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
	// What is stored in the new frame can still be found, wherever that is.
	if (column == path->cpu->sp && value.kind == VALUE_UNKNOWN)
		value = (struct value){ .kind = VALUE_REALIGNED, .base = path->realignments++ };
	path->registers[column] = value;
	path->written = column;
}

void path_start(struct path *path, const struct cpu *cpu, uint64_t address, bool is_thumb)
{
	path->cpu = cpu;
	path->address = address;
	path->is_thumb = is_thumb;
	path->is_decided = path->has_copied_sp = path->copies_sp = false;
	path->has_guessed_jump = false;
	path->written = NO_REGISTER;
	path->store_count = path->realignments = 0;
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		path->registers[column] = first_value(column);
}

struct transfer path_run(struct path *path, struct bytes code)
{
	struct cursor c = code_cursor(code);
	path->last_written = path->written;
	path->written = NO_REGISTER;
	path->has_copied_sp = path->copies_sp;
	path->copies_sp = false;
	struct transfer transfer = path->cpu->run(path, &c);
	path->address += code.size - c.left;
	return c.failed ? flow_of(FLOW_NOWHERE) : transfer;
}

// Code that puts the stack pointer away, and at once takes another, goes over to another stack.
// Where it then returns to is no caller of this one.
static void assign(struct path *path, unsigned column, struct value value)
{
	struct value sp = path->registers[path->cpu->sp];
	bool is_switch = column == path->cpu->sp && path->has_copied_sp &&
			 (value.kind != sp.kind || value.base != sp.base);
	set(path, column, is_switch ? unknown : value);
}

void path_add(struct path *path, unsigned to, unsigned from, int64_t amount)
{
	bool is_followed =
		points_into_stack(path->cpu, from) ||
		(from < CFI_COLUMNS && (from == path->last_written || to == path->cpu->pc));
	path->copies_sp = from == path->cpu->sp && to != from && !amount;
	assign(path, to, is_followed ? plus(path->registers[from], amount) : unknown);
}

// This is followed only where it takes down a frame whose size was kept.
void path_grow(struct path *path, unsigned to, unsigned by)
{
	struct value sp = path->registers[to], size = path->registers[by];
	bool is_followed = to == path->cpu->sp && is_plain(sp) && sp.base == to && !size.adds_sp &&
			   (size.kind == VALUE_AT || (size.kind == VALUE_IS && size.base != to &&
						      size.base != path->cpu->fp));
	size.adds_sp = true;
	set(path, to, is_followed && !size.is_loaded ? plus(size, sp.offset) : unknown);
}

void path_forget(struct path *path, unsigned column)
{
	set(path, column, unknown);
}

// Its index, or the count if there is none.
static size_t store_at(const struct path *path, struct value address)
{
	size_t i = 0;
	while (i < path->store_count && !is_same(path->stores[i].address, address))
		i++;
	return i;
}

static struct value word_at(const struct path *path, struct value address)
{
	size_t i = store_at(path, address);
	if (i < path->store_count)
		return path->stores[i].value;
	// Anything else below the first stack pointer was put there later.
	bool is_below = address.base == path->cpu->sp && address.offset < 0;
	if (is_below || address.is_loaded || (address.kind != VALUE_IS && address.kind != VALUE_AT))
		return unknown;
	if (is_plain(address))
		address.kind = VALUE_AT;
	else
		address.is_loaded = true;
	return address;
}

void path_load(struct path *path, unsigned to, unsigned base, int64_t offset)
{
	assign(path, to,
	       points_into_stack(path->cpu, base)
		       ? word_at(path, plus(path->registers[base], offset))
		       : unknown);
}

static const struct store *find_saved(const struct path *path, unsigned column)
{
	for (size_t i = 0; i < path->store_count; i++)
		if (is_same(path->stores[i].value, first_value(column)))
			return &path->stores[i];
	return NULL;
}

static bool must_be_saved(const struct cpu *cpu, unsigned column)
{
	return column == cpu->link || is_among(cpu->callee_saved, column);
}

// With writes unseen, only the first store of a register is known to be of its first value.
static bool is_saving(const struct path *path, unsigned from, unsigned base)
{
	return base == path->cpu->sp && from < CFI_COLUMNS && must_be_saved(path->cpu, from) &&
	       is_same(path->registers[from], first_value(from)) && !find_saved(path, from);
}

static bool is_in_frame(const struct path *path, struct value address)
{
	struct value sp = path->registers[path->cpu->sp];
	return address.kind != VALUE_UNKNOWN &&
	       ((address.kind == sp.kind && address.base == sp.base) ||
		(address.kind == VALUE_IS && address.base == path->cpu->sp));
}

void path_store(struct path *path, unsigned from, unsigned base, int64_t offset)
{
	path->copies_sp = from == path->cpu->sp;
	if (base >= CFI_COLUMNS || !(path->cpu->reports_writes || is_saving(path, from, base)))
		return;
	struct store store = { plus(path->registers[base], offset),
			       from < CFI_COLUMNS ? path->registers[from] : unknown };
	if (!is_in_frame(path, store.address))
		return;
	size_t i = store_at(path, store.address);
	if (i == path->store_count && i < MAX_STORES && store.value.kind != VALUE_UNKNOWN)
		path->store_count++;
	if (i < path->store_count)
		path->stores[i] = store;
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
	struct value word = word_at(path, path->registers[cpu->sp]);
	path_add(path, cpu->sp, cpu->sp, cpu->word_size);
	set(path, to, word);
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

static struct cfi_rule rule_at_register(unsigned column, int32_t offset)
{
	return (struct cfi_rule){ .kind = CFI_AT_REGISTER, .column = column, .value = offset };
}

static struct cfi_rule rule_for(struct value value, unsigned column, struct value cfa)
{
	if (is_same(value, first_value(column)))
		return (struct cfi_rule){ .kind = CFI_SAME_VALUE };
	if (value.is_loaded) {
		int32_t offset = value.kind == VALUE_AT ? value.addend - cfa.addend
							: value.offset - cfa.offset;
		value.is_loaded = false;
		if (offset < 0 && is_same(value, plus(cfa, offset)))
			return rule_at_offset(offset);
		value = unknown;
	}
	if (value.kind != VALUE_AT || value.addend || value.adds_sp)
		return (struct cfi_rule){ .kind = CFI_UNDEFINED };
	return is_plain(cfa) && value.base == cfa.base && value.offset < cfa.offset
		       ? rule_at_offset(value.offset - cfa.offset)
		       : rule_at_register(value.base, value.offset);
}

static unsigned return_column_of(const struct cpu *cpu)
{
	return cpu_has_link(cpu) ? cpu->link : cpu->pc;
}

// The row has every register that is followed, since a helper in assembly may have to leave alone
// one that the calling convention does not protect.
bool path_row_at_start(const struct path *path, struct cfi_row *row)
{
	const struct cpu *cpu = path->cpu;
	struct value cfa = path->registers[cpu->sp];
	bool is_saved = cfa.kind == VALUE_AT && cpu->reports_writes;
	if ((cfa.kind != VALUE_IS && !is_saved) || cfa.is_loaded ||
	    !points_into_stack(cpu, cfa.base) || (cfa.base == cpu->sp && cfa.offset < 0))
		return false;
	unsigned returns = return_column_of(cpu);
	*row = (struct cfi_row){ is_saved ? rule_at_register(cfa.base, cfa.offset)
					  : rule_in_register(cfa.base, cfa.offset),
				 .cfa_offset = cfa.addend, .cfa_adds_sp = cfa.adds_sp,
				 .return_column = returns,
				 .rests_on_guess = path->has_guessed_jump };
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		if (column != cpu->sp && is_among(cpu->callee_saved | cpu->frame_registers, column))
			row->registers[column] = rule_for(path->registers[column], column, cfa);
	row->registers[returns] = rule_for(path->registers[cpu->pc], returns, cfa);
	return row->registers[returns].kind == CFI_SAME_VALUE ||
	       row->registers[returns].kind == CFI_AT_OFFSET;
}

static bool is_in_first_frame(const struct path *path, struct value value)
{
	return is_plain(value) && value.base == path->cpu->sp && value.offset <= 0;
}

// The first of `columns` that points into the frame as it was before any realignment.
static unsigned frame_base_among(const struct path *path, uint64_t columns)
{
	for (unsigned column = 0; column < CFI_COLUMNS; column++)
		if (is_among(columns, column) && is_in_first_frame(path, path->registers[column]))
			return column;
	return NO_REGISTER;
}

// A frame pointer that is part of the chain is surer than the stack pointer, which a loop may move.
static unsigned frame_base(const struct path *path)
{
	const struct cpu *cpu = path->cpu;
	const struct store *record = find_saved(path, cpu->fp);
	if (record &&
	    is_same(record->address, plus(path->registers[cpu->fp], cpu->record_offset)) &&
	    is_in_first_frame(path, path->registers[cpu->fp]))
		return cpu->fp;
	if (path->registers[cpu->sp].kind == VALUE_IS)
		return frame_base_among(path, REGISTER_BIT(cpu->sp));
	return frame_base_among(path, cpu->frame_registers & cpu->callee_saved);
}

// CFI_UNDEFINED unless the address is in the frame that the stack pointer is in.
static struct cfi_rule rule_in_realigned_frame(const struct path *path, struct value address)
{
	struct value sp = path->registers[path->cpu->sp];
	return sp.kind == VALUE_REALIGNED && address.kind == sp.kind && address.base == sp.base
		       ? rule_at_register(path->cpu->sp, address.offset - sp.offset)
		       : (struct cfi_rule){ .kind = CFI_UNDEFINED };
}

// `pushed` is the size of what the call put on the stack.
static bool find_cfa_at_end(const struct path *path, int32_t pushed, struct cfi_row *row)
{
	unsigned base = frame_base(path);
	if (base != NO_REGISTER) {
		row->cfa = rule_in_register(base, pushed - path->registers[base].offset);
		return true;
	}
	for (const struct store *each = path->stores; each < path->stores + path->store_count;
	     each++) {
		row->cfa = rule_in_realigned_frame(path, each->address);
		row->cfa_offset = pushed - each->value.offset;
		if (row->cfa.kind == CFI_AT_REGISTER && is_in_first_frame(path, each->value))
			return true;
	}
	return false;
}

bool path_row_at_end(const struct path *path, struct cfi_row *row)
{
	const struct cpu *cpu = path->cpu;
	unsigned returns = return_column_of(cpu);
	int32_t pushed = cpu_has_link(cpu) ? 0 : cpu->word_size;
	*row = (struct cfi_row){ .return_column = returns,
				 .rests_on_guess = path->has_guessed_jump };
	if (!find_cfa_at_end(path, pushed, row))
		return false;
	if (pushed)
		row->registers[returns] = rule_at_offset(-pushed);
	else if (is_same(path->registers[returns], first_value(returns)))
		row->registers[returns].kind = CFI_SAME_VALUE;
	for (unsigned column = 0; column < CFI_COLUMNS; column++) {
		const struct store *saved =
			must_be_saved(cpu, column) ? find_saved(path, column) : NULL;
		if (saved)
			row->registers[column] =
				is_plain(saved->address) && saved->address.base == cpu->sp
					? rule_at_offset(saved->address.offset - pushed)
					: rule_in_realigned_frame(path, saved->address);
	}
	return row->registers[returns].kind == CFI_SAME_VALUE ||
	       row->registers[returns].kind == CFI_AT_OFFSET;
}
