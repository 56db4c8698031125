// Code that makes stacks and changes between them. What makes a fiber plants a return address for
// its first function, which no call comes before and no tables describe.
#include "unwind/cpu/path.h"
#include "unwind/walk.h"

// How far into the function that makes a fiber the planted address may be.
#define LONGEST_FIBER_MAKER 512
#define LONGEST_SWITCH 128 // in instructions

// Boost.Context's code is copied into PHP, Folly and others, some of which put a prefix on it.
static bool makes_fibers(const char *function)
{
	return strstr(function, "make_fcontext") || strstr(function, "makecontext") ||
	       same_string(function, "__startcontext") ||
	       same_string(function, "libucontext_trampoline");
}

// For stripped programs: Boost's way out of a fiber is a call of _exit(0).
static bool is_boost_exit(const struct site *site)
{
	// xor %rdi, %rdi; call; hlt
	static const struct bytes start = CODE("\x48\x31\xff\xe8"), halt = CODE("\xf4");
	static const struct bytes landing_pad = CODE("\xf3\x0f\x1e\xfa");
	struct bytes code = site_code_at(site, site->pc);
	if (bytes_start_with(code, landing_pad.at, landing_pad.size))
		code = bytes_from(code, landing_pad.size);
	return site->cpu->arch == ARCH_X86_64 && bytes_start_with(code, start.at, start.size) &&
	       bytes_start_with(bytes_from(code, start.size + 4), halt.at, halt.size);
}

bool is_fiber_start(const struct site *site)
{
	struct symbol symbol;
	uint64_t target;
	if (!site->is_return)
		return false;
	bool is_in_maker = binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site->pc, &symbol) &&
			   site->pc - symbol.start < LONGEST_FIBER_MAKER &&
			   makes_fibers(symbol.name);
	return (is_in_maker || is_boost_exit(site)) && call_before(site, &target) == FLOW_NOWHERE;
}

static bool is_on_first_stack(const struct path *path, unsigned column)
{
	struct value value = path->registers[column];
	return value.kind == VALUE_IS && (value.base == column || value.base == path->cpu->sp);
}

// Such a function is straight code that ends in a jump, with a stack pointer from elsewhere. One
// that ends in a return may only have aligned its stack, so swapcontext() and its like go by their
// names.
bool is_between_stacks(const struct site *site, bool has_tables)
{
	const struct cpu *cpu = site->cpu;
	struct symbol symbol;
	if (!binary_symbol_at(site->binary, SYMBOLS_OF_CODE, site->pc, &symbol))
		return false;
	bool is_named = strstr(symbol.name, "context"), has_left = false;
	if (has_tables && !is_named)
		return false;
	struct path path;
	path_start(&path, cpu, symbol.start, site->is_thumb);
	for (int i = 0; i < LONGEST_SWITCH; i++) {
		bool has_own_sp = is_on_first_stack(&path, cpu->sp);
		if (path.address == site->pc)
			has_left = !has_own_sp || !is_on_first_stack(&path, cpu->fp);
		enum flow flow = path_run(&path, site_code_at(site, path.address)).flow;
		if (flow == FLOW_INDIRECT_JUMP ||
		    (flow == FLOW_RETURN && is_named && path.address > site->pc))
			return has_left && !has_own_sp;
		if (flow != FLOW_NEXT && flow != FLOW_PADDING && flow != FLOW_BRANCH && !is_named)
			break;
	}
	return false;
}
