// Finds a row by reading the code, where there are no tables or they may not hold.
#include "base/work.h"
#include "unwind/cpu/path.h"
#include "unwind/rows.h"

#define MAX_INSTRUCTIONS 16384
#define STEPS_PER_INSTRUCTION 4
#define MAX_WAITING_PATHS 32
#define SEEN_SLOTS 1024
// For the start of a function that has no symbol.
#define LONGEST_SEARCH_BACK 4096
#define MAX_TRIES 4
#define MAX_CALL_DEPTH 3
#define LONGEST_PROLOGUE 64

// A search through the branches of a function.
struct search {
	const struct site *site;
	bool seeks_site;     // rather than a way out of the function
	bool takes_any_byte; // of an instruction for the site, and not just its first
	bool uses_tables;
	bool ends_at_calls, ends_at_indirect_jumps;
	// Unless this is 0, a call is passed only if it is seen to return, by reading so deep.
	unsigned call_depth;
	uint64_t function_end; // 0 if unknown
	struct cfi_row *row;

	unsigned instructions;
	uint32_t seen[SEEN_SLOTS]; // targets; two that share a slot only cost a second visit
	// Paths that have been through a call wait at the far end, since it might never return.
	size_t sure_count, doubtful_count;
	struct path waiting[MAX_WAITING_PATHS];
};

static bool is_first_visit(struct search *search, uint64_t address)
{
	uint32_t *slot = &search->seen[(address ^ address >> 10) % SEEN_SLOTS];
	bool is_first = *slot != (uint32_t)address;
	*slot = (uint32_t)address;
	return is_first;
}

static void put_off(struct search *search, const struct path *path, uint64_t address,
		    bool is_doubtful)
{
	bool is_full = search->sure_count + search->doubtful_count == MAX_WAITING_PATHS;
	if ((is_full && !(is_doubtful && search->sure_count)) || !is_first_visit(search, address))
		return;
	// A branch has another way on, but a call has none.
	search->sure_count -= is_full;
	size_t slot =
		is_doubtful ? MAX_WAITING_PATHS - ++search->doubtful_count : search->sure_count++;
	search->waiting[slot] = *path;
	search->waiting[slot].address = address;
}

static bool take_waiting(struct search *search, struct path *path)
{
	if (search->sure_count)
		*path = search->waiting[--search->sure_count];
	else if (search->doubtful_count)
		*path = search->waiting[MAX_WAITING_PATHS - search->doubtful_count--];
	else
		return false;
	return true;
}

static bool has_returned(const struct search *search, const struct path *path)
{
	return !search->seeks_site && path_row_at_start(path, search->row);
}

static bool leave_by_tail_call(const struct search *search, struct path *path)
{
	path_return(path);
	return has_returned(search, path);
}

// A jump through a register is a tail call if the frame has just been taken down.
static bool has_popped(const struct path *path)
{
	struct value sp = path->registers[path->cpu->sp];
	return (sp.kind == VALUE_AT ||
		(sp.kind == VALUE_IS && (sp.base != path->cpu->sp || sp.offset > 0))) &&
	       (!cpu_has_link(path->cpu) || path->registers[path->cpu->link].kind == VALUE_AT);
}

// The same, for a path from the start of a function.
static bool has_unmade_frame(const struct path *path)
{
	struct value sp = path->registers[path->cpu->sp];
	return path->store_count && sp.kind == VALUE_IS && sp.base == path->cpu->sp && !sp.offset;
}

// Starts a search for the way out. The waiting paths are too large to zero.
static void start_search(struct search *search, const struct site *site, struct cfi_row *row)
{
	memset(search, 0, offsetof(struct search, waiting));
	search->site = site;
	search->row = row;
}

static bool run_out(struct search *search);

// Whether the call that ends at `address` is of a function that gets to a return by itself.
static bool calls_leaf(struct search *search, uint64_t address)
{
	struct site callee = *search->site;
	struct search inner;
	struct cfi_row row;
	callee.pc = address;
	// On ARM the call may also change the instruction set.
	if (callee.cpu->arch == ARCH_ARM || call_before(&callee, &callee.pc) != FLOW_CALL ||
	    binary_is_in_plt(callee.binary, callee.pc))
		return false;
	callee.is_return = false;
	start_search(&inner, &callee, &row);
	inner.call_depth = search->call_depth ? search->call_depth - 1 : 0;
	inner.ends_at_calls = !inner.call_depth;
	inner.ends_at_indirect_jumps = true;
	inner.instructions = search->instructions;
	bool returns = run_out(&inner);
	search->instructions = inner.instructions;
	return returns;
}

// What follows a call that never returns is padding, or the next function. But assembly also aligns
// a loop that follows a call of its own helper.
static bool may_return_to(struct search *search, const struct path *path)
{
	if (search->call_depth)
		return calls_leaf(search, path->address);
	if (search->function_end)
		return path->address != search->function_end;
	struct path trial;
	path_start(&trial, path->cpu, path->address, path->is_thumb);
	return path_run(&trial, site_code_at(search->site, path->address)).flow != FLOW_PADDING ||
	       calls_leaf(search, path->address);
}

// As path_run(), but loses track of a stack pointer that a loop moves by more than a push.
static struct transfer run_instruction(struct search *search, struct path *path)
{
	const struct site *site = search->site;
	const struct cpu *cpu = site->cpu;
	uint64_t address = path->address;
	int32_t before = path->registers[cpu->sp].offset;
	struct transfer transfer = path_run(path, site_code_at(site, address));
	if (cpu->reports_writes && abs(path->registers[cpu->sp].offset - before) > cpu->word_size &&
	    is_in_moving_loop(site, address, &search->instructions))
		path_forget(path, cpu->sp);
	return transfer;
}

// True if the search is over.
static bool pass_call(struct search *search, struct path *path)
{
	struct site call = *search->site;
	struct cfi_row row;
	if (search->ends_at_calls)
		return false;
	call.pc = path->address;
	call.is_return = true;
	enum row_kind kind = search->uses_tables ? find_row_in_tables(&call, &row) : ROW_NONE;
	if (kind != ROW_NONE)
		return kind == ROW_SURE && path_leave_by_row(path, &row) &&
		       has_returned(search, path);
	path_forget(path, path->cpu->link);
	if (search->seeks_site && path->address == search->site->pc)
		return true;
	if (may_return_to(search, path))
		put_off(search, path, path->address, true);
	return false;
}

// A branch forward may skip thousands of unrolled instructions, so it is taken first.
static void pass_branch(struct search *search, struct path *path, uint64_t target)
{
	bool is_shortcut =
		target > path->address && (!search->seeks_site || target <= search->site->pc);
	if (!is_shortcut) {
		put_off(search, path, target, false);
	} else if (is_first_visit(search, target)) {
		put_off(search, path, path->address, false);
		path->address = target;
	}
}

// Follows one path to its end. True if that is what the search was for.
static bool follow(struct search *search, struct path *path)
{
	struct binary *binary = search->site->binary;
	while (search->instructions++ < MAX_INSTRUCTIONS) {
		work_add(STEPS_PER_INSTRUCTION);
		uint64_t address = path->address;
		if (search->seeks_site && !search->site->is_return && address == search->site->pc)
			return true;
		struct transfer transfer = run_instruction(search, path);
		if (search->takes_any_byte && transfer.flow != FLOW_NOWHERE &&
		    search->site->pc - address < path->address - address)
			return true;
		uint64_t target = address + transfer.distance;
		switch (transfer.flow) {
		case FLOW_NEXT:
		case FLOW_PADDING:
			break;
		case FLOW_BRANCH:
			if (!binary_is_in_plt(binary, target))
				pass_branch(search, path, target);
			break;
		case FLOW_JUMP:
			if (binary_is_in_plt(binary, target))
				return leave_by_tail_call(search, path);
			if (!is_first_visit(search, target))
				return false;
			path->address = target;
			continue;
		case FLOW_INDIRECT_JUMP:
			if (search->ends_at_indirect_jumps)
				return false;
			if (has_popped(path))
				return leave_by_tail_call(search, path);
			// The cases of a switch all have the same frame, and one of them usually
			// comes next.
			if (search->seeks_site && has_unmade_frame(path))
				return false;
			path->has_guessed_jump = true;
			if (path->address != search->function_end)
				put_off(search, path, path->address, true);
			return false;
		case FLOW_TAIL_CALL:
			return leave_by_tail_call(search, path);
		case FLOW_CALL:
		case FLOW_INDIRECT_CALL:
			return pass_call(search, path);
		case FLOW_RETURN:
			return has_returned(search, path);
		case FLOW_NOWHERE:
			return false;
		}
	}
	return false;
}

static bool function_of(const struct site *site, struct symbol *symbol)
{
	return binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site_instruction(site), symbol);
}

static bool run_search(struct search *search, struct path *path)
{
	struct symbol symbol;
	bool is_sized = function_of(search->site, &symbol) && !(symbol.flags & SYMBOL_UNSIZED);
	search->function_end = is_sized ? symbol.end : 0;
	if (!search->seeks_site && search->site->is_return && !may_return_to(search, path))
		return false;
	do {
		if (follow(search, path))
			return true;
	} while (take_waiting(search, path));
	return false;
}

static bool is_row_steady(const struct site *site, const struct cfi_row *row)
{
	unsigned instructions = 0;
	return !site->cpu->reports_writes || site->is_return || row->cfa.column != site->cpu->sp ||
	       !is_in_moving_loop(site, site->pc, &instructions);
}

static bool run_out(struct search *search)
{
	const struct site *site = search->site;
	struct path path;
	path_start(&path, site->cpu, site->pc, site->is_thumb);
	if (site->is_return)
		path_forget(&path, site->cpu->link);
	return run_search(search, &path);
}

bool row_from_epilogue(const struct site *site, bool uses_tables, struct cfi_row *row)
{
	struct search search;
	start_search(&search, site, row);
	search.uses_tables = uses_tables;
	return run_out(&search) && is_row_steady(site, row);
}

bool code_returns(const struct site *site)
{
	struct search search;
	struct cfi_row row;
	start_search(&search, site, &row);
	search.ends_at_indirect_jumps = true;
	return run_out(&search);
}

bool code_returns_past_helpers(const struct site *site)
{
	struct search search;
	struct cfi_row row;
	start_search(&search, site, &row);
	search.call_depth = MAX_CALL_DEPTH;
	return run_out(&search) && row_has_no_frame(site->cpu, &row);
}

static bool run_up(const struct site *site, uint64_t start, bool takes_any_byte, struct path *path)
{
	struct search search;
	start_search(&search, site, NULL);
	search.seeks_site = true;
	search.takes_any_byte = takes_any_byte;
	path_start(path, site->cpu, start, site->is_thumb);
	return run_search(&search, path);
}

// That can be a call.
static unsigned shortest_instruction(const struct site *site)
{
	return site->cpu->arch == ARCH_ARM && !site->is_thumb ? 4 : site->cpu->shortest_call;
}

static bool makes_frame(const struct site *site, uint64_t address)
{
	struct path path;
	path_start(&path, site->cpu, address, site->is_thumb);
	path_run(&path, site_code_at(site, address));
	struct value sp = path.registers[site->cpu->sp];
	return sp.kind == VALUE_IS && sp.base == site->cpu->sp && sp.offset < 0;
}

// Whether a call, a jump, a return or padding seems to end just before `address`.
static bool follows_x86_function(const struct site *site, uint64_t address)
{
	struct bytes before = bytes_slice(site_code_at(site, address - 5), 0, 5);
	return before.size && (before.at[0] == 0xe8 || before.at[0] == 0xe9 ||
			       before.at[3] == 0xeb || memchr("\xc3\x90\xcc\xfa", before.at[4], 5));
}

// With no symbol to say: the first of a run of instructions that make a frame. Elsewhere than on
// x86 the row then shows whether it was a prologue, by having the link register in it.
static bool may_start_function(const struct site *site, uint64_t address)
{
	if (!cpu_has_link(site->cpu))
		return follows_x86_function(site, address) && makes_frame(site, address);
	return makes_frame(site, address) && !makes_frame(site, address - 4) &&
	       !(site->is_thumb && makes_frame(site, address - 2));
}

bool row_from_code_at(const struct site *site, uint64_t start, struct cfi_row *row)
{
	struct path path;
	return run_up(site, start, false, &path) && path_row_at_end(&path, row) &&
	       is_row_steady(site, row);
}

bool row_from_prologue(const struct site *site, struct cfi_row *row)
{
	struct symbol symbol;
	if (function_of(site, &symbol))
		return row_from_code_at(site, symbol.start, row);
	unsigned step = cpu_has_link(site->cpu) ? shortest_instruction(site) : 1, tries = 0;
	for (unsigned back = step; back < LONGEST_SEARCH_BACK && tries < MAX_TRIES; back += step) {
		if (!may_start_function(site, site->pc - back))
			continue;
		if (row_from_code_at(site, site->pc - back, row) &&
		    row->registers[row->return_column].kind == CFI_AT_OFFSET)
			return row->rests_on_guess = true;
		tries++;
	}
	return false;
}

bool row_after_realigning(const struct site *site, uint64_t start, struct cfi_row *row)
{
	struct path path;
	path_start(&path, site->cpu, start, site->is_thumb);
	for (int i = 0; i < LONGEST_PROLOGUE; i++) {
		if (path_run(&path, site_code_at(site, path.address)).flow > FLOW_BRANCH)
			break;
		if (path_row_at_end(&path, row) && row->cfa.kind == CFI_AT_REGISTER)
			return true;
	}
	return false;
}

bool code_runs_into(const struct site *site, uint64_t start)
{
	struct path path;
	return run_up(site, start, true, &path);
}

// x86 cannot be read backwards, so the end of one call may look like another. Taking the indirect
// one then only makes for less that can be checked.
enum flow call_before(const struct site *site, uint64_t *target)
{
	const struct cpu *cpu = site->cpu;
	enum flow found = FLOW_NOWHERE;
	struct bytes before = site_code_at(site, site->pc - cpu->longest_call);
	struct path path;
	path_start(&path, cpu, 0, site->is_thumb);
	for (unsigned size = shortest_instruction(site); size <= cpu->longest_call; size++) {
		path.address = site->pc - size;
		struct transfer transfer = path_run(
			&path, before.size ? bytes_slice(before, cpu->longest_call - size, size)
					   : site_code_at(site, path.address));
		if (path.address != site->pc)
			continue;
		if (transfer.flow == FLOW_INDIRECT_CALL)
			return FLOW_INDIRECT_CALL;
		if (transfer.flow == FLOW_CALL) {
			*target = site->pc - size + transfer.distance;
			found = FLOW_CALL;
		}
	}
	return found;
}
