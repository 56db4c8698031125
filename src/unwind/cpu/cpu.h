// What the unwinder has to know about a CPU. Each has a file, NAME.c, that fills this in.
// Registers go by their DWARF numbers, which are the columns of a row of call frame information.
#pragma once

#include "base/arch.h"
#include "binary/dwarf/cfi.h"

#define NO_REGISTER UINT8_MAX
#define REGISTER_BIT(column) (UINT64_C(1) << (column))
// The registers from `first` to `last`.
#define REGISTER_BITS(first, last) (REGISTER_BIT((last) + 1) - REGISTER_BIT(first))
#define MAX_PERF_REGISTERS 33

struct path;

// Where a program goes after an instruction.
enum flow {
	FLOW_NEXT,
	FLOW_PADDING, // the same, but compilers also put it between functions
	FLOW_BRANCH,  // to the next instruction or the target
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP, // through a switch's table, or a tail call
	FLOW_TAIL_CALL,	    // an indirect jump that surely leaves the function
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_RETURN, // to what the decoder has put in the program counter's column
	FLOW_NOWHERE,
};

struct transfer {
	enum flow flow;
	int64_t distance; // from the instruction's start to its target
};

#define CODE(literal)                                           \
	{                                                       \
		(const uint8_t *)(literal), sizeof(literal) - 1 \
	}

// Code that a signal handler returns to, and how far up the stack the interrupted registers are.
struct trampoline {
	struct bytes code;
	int32_t context_offset;
};

struct cpu {
	enum arch arch;
	uint8_t word_size;
	uint8_t pc, sp, fp;
	uint8_t link;		  // NO_REGISTER if a call pushes its return address
	uint64_t callee_saved;	  // keep their values across a call
	uint64_t frame_registers; // may be what a function finds its frame by
	bool reports_writes;	  // `run` tells the path of every write to a general register
	bool signs_pointers;	  // so a return address has other bits above it

	// As Linux perf numbers them.
	uint8_t perf_pc, perf_sp, perf_fp, perf_link;
	const uint8_t *perf_order; // the column for each number
	uint8_t perf_count;

	// Where the frame pointer's chain has the caller's frame pointer. Its return address
	// follows.
	int8_t record_offset;
	bool record_ends_frame; // so the caller's stack pointer is just above it

	// Takes one instruction from `code`, and does to `path` what it does to the stack.
	struct transfer (*run)(struct path *path, struct cursor *code);
	// May be NULL. Passes instructions that neither move the stack pointer nor end a block with
	// no way on, until `size` bytes are behind it. Gives their length.
	size_t (*skim)(struct bytes code, size_t size, bool *has_branched);
	uint8_t shortest_call, longest_call;

	const struct bytes *thread_exits;     // code that ends a thread; ends with a zeroed one
	const struct trampoline *trampolines; // ends with a zeroed one; the first is the vDSO's
	const uint8_t *context_order;	      // the column for each word of a signal's context
	uint8_t context_count;
};

// The members that each CPU's file gives by the same names, and its two orders of registers.
#define CPU_TABLES(perf, context)                                                         \
	.run = run, .thread_exits = thread_exits, .trampolines = trampolines,             \
	.perf_order = (perf), .perf_count = ARRAY_SIZE(perf), .context_order = (context), \
	.context_count = ARRAY_SIZE(context)

extern const struct cpu cpu_x86_64, cpu_i386, cpu_aarch64, cpu_arm, cpu_riscv64;

// NULL if we cannot unwind it.
const struct cpu *cpu_of(enum arch arch);

static inline bool cpu_has_link(const struct cpu *cpu)
{
	return cpu->link != NO_REGISTER;
}

// Instructions are little-endian on all of these, whatever the data is.
static inline struct cursor code_cursor(struct bytes code)
{
	return cursor_over(code, HOST_IS_BIG_ENDIAN);
}

// `count` bits of an instruction, from bit `low` up.
static inline uint32_t field(uint32_t instruction, unsigned low, unsigned count)
{
	return instruction >> low & ((UINT32_C(1) << count) - 1);
}

static inline int64_t signed_field(uint32_t instruction, unsigned low, unsigned count)
{
	int64_t sign = INT64_C(1) << (count - 1);
	return (field(instruction, low, count) ^ sign) - sign;
}
