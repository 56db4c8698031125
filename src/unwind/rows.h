// For a place in a binary, the row that leads to its caller. Every source of one is put in the form
// of DWARF's call frame information: Go's tables, ARM's, signal trampolines, and the code itself.
#pragma once

#include "binary/binary.h"
#include "unwind/cpu/cpu.h"

// Where a frame stands in its binary.
struct site {
	const struct cpu *cpu;
	struct binary *binary;
	uint64_t pc;	// in the binary's own addresses
	bool is_return; // so the frame is in the call before `pc`
	bool is_thumb;
};

static inline uint64_t site_instruction(const struct site *site)
{
	return site->pc - site->is_return;
}

// From an address in the site's binary to the end of its segment.
static inline struct bytes site_code_at(const struct site *site, uint64_t address)
{
	return elf_bytes_at(binary_elf(site->binary), address);
}

static inline bool rows_have_same_frame(const struct cfi_row *a, const struct cfi_row *b)
{
	return a->cfa.kind == b->cfa.kind && a->cfa.column == b->cfa.column &&
	       a->cfa.value == b->cfa.value;
}

// Whether the row is the one that holds at a function's first instruction.
static inline bool row_has_no_frame(const struct cpu *cpu, const struct cfi_row *row)
{
	return row->cfa.column == cpu->sp &&
	       row->cfa.value == (cpu_has_link(cpu) ? 0 : cpu->word_size);
}

// rows.c

enum row_kind {
	ROW_NONE,
	ROW_SURE,
	ROW_GUESSED, // read from the code; what it leads to has to be checked
	// The rest come with no row.
	ROW_OUTERMOST,
	ROW_SWITCHES_STACKS,
	ROW_DAMAGED,
};

struct found_row {
	enum row_kind kind;
	// No call left this return address: it was planted, and `pc` itself is the frame's place.
	bool is_synthetic_return;
	// On AArch64: the frame pointer is the caller's, and the link register leads to that.
	bool has_no_frame_record;
	struct fde fde; // that the row is from; its end is 0 if there is none
	struct cfi_row row;
};

void find_row(const struct site *site, struct found_row *found);
// Another guess, for when the first row has led nowhere.
bool find_second_row(const struct site *site, struct cfi_row *row);
// By the binary's tables alone: ROW_NONE, ROW_SURE or one with no row.
enum row_kind find_row_in_tables(const struct site *site, struct cfi_row *row);
void make_signal_row(const struct cpu *cpu, const struct trampoline *trampoline,
		     struct cfi_row *row);
// Whether a return address is one that something other than a call puts on stacks.
bool is_synthetic_return_site(const struct site *site);

// lookahead.c

// Follows the code until it returns. With `uses_tables`, a call that they cover will do instead.
bool row_from_epilogue(const struct site *site, bool uses_tables, struct cfi_row *row);
// Follows the code from the start of its function, for one that never returns.
bool row_from_prologue(const struct site *site, struct cfi_row *row);
// The same, from a given start.
bool row_from_code_at(const struct site *site, uint64_t start, struct cfi_row *row);
// The row just after the function at `start` has put the old stack pointer in its realigned frame.
bool row_after_realigning(const struct site *site, uint64_t start, struct cfi_row *row);
// Whether the code gets to a return, with no guess at where a jump goes.
bool code_returns(const struct site *site);
// Whether it returns with no frame, through no call but those that are seen to return.
bool code_returns_past_helpers(const struct site *site);
// Whether the code at `start` gets, without a call, to the instruction that `pc` is any byte of.
bool code_runs_into(const struct site *site, uint64_t start);
// The call that ends at the site: FLOW_CALL with `*target`, FLOW_INDIRECT_CALL or FLOW_NOWHERE.
enum flow call_before(const struct site *site, uint64_t *target);

// calls.c

// Quicker than call_before(), for the one kind of call that has a target.
bool direct_call_before(const struct site *site, uint64_t *target);

// loops.c

// In a loop that moves the stack pointer, no reading of the code can tell how far it has moved.
// Adds the instructions that it reads to the count.
bool is_in_moving_loop(const struct site *site, uint64_t address, unsigned *instructions);

// exidx.c

// From 32-bit ARM's exception tables. They hold only where a function makes a call.
enum row_kind exidx_row_at(const struct elf *elf, uint64_t address, struct cfi_row *row);

// unwind/cpu/arm.c

// For an address whose low bit does not tell.
bool arm_is_thumb(struct binary *binary, uint64_t address);

// unwind/cpu/aarch64.c

// Whether a function has yet to link its frame into the chain, or has unlinked it.
bool aarch64_has_no_frame_record(const struct site *site, const struct found_row *found);
