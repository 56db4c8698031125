// The traced code, as blocks: runs of instructions that end at a branch.
//
// A block is decoded once for each binary, wherever and however often that was mapped. It is linked
// to the blocks that follow it, so that most branches cost one load. All threads share the blocks.
#pragma once

#include <stdatomic.h>

#include "pt/decode/x86.h"
#include "pt/sideband/sideband.h"

#define BLOCK_MAX_INSTRUCTIONS 64

// A function, as far as symbols or unwind tables tell. What they do not cover is one routine for
// each module, with no bounds.
struct routine {
	struct module *module;
	uint64_t start, end; // offsets; both 0 if unknown
	const char *symbol;  // NULL if it has none
	// The same for the parts that a compiler has split a function into; 0 if unknown.
	uint64_t family;
	uint32_t number;
	bool is_cold_part;
	bool has_plain_name; // which is not to be demangled
};

enum block_flags {
	BLOCK_STARTS_FUNCTION = 1 << 0,
	BLOCK_STARTS_PROGRAM = 1 << 1,
	BLOCK_SWITCHES_THREAD = 1 << 2, // Linux goes on as the next thread from here
	BLOCK_ENTERS_GUEST = 1 << 3,	// by its last instruction
	// It ends in a call of the next instruction, which is how code learns its own address. That
	// does not return, so it counts as a jump.
	BLOCK_CALLS_NEXT = 1 << 4,
};

struct block {
	// After it, and at its branch's target; NULL until first followed. A block that cannot
	// branch has its successor in both, and so has a direct jump.
	_Atomic(const struct block *) next[2];
	uint64_t offset;
	const struct routine *routine;
	uint32_t number;
	uint16_t size;
	uint8_t kind; // enum branch_kind, of the last instruction
	uint8_t count;
	uint8_t flags, mode;
	int32_t displacement;
	uint32_t generation; // how many of the kernel's patches it has
	bool is_cut;	     // before its end, as by an interrupt
	const uint8_t *bytes;
	uint8_t lengths[]; // of each instruction
};

// The bytes of a module that the user gave as they are.
struct raw_image {
	const struct module *module;
	struct bytes file;
};

struct code {
	const struct sideband *sideband;
	VEC(struct raw_image) images;
	struct elf *kcore; // may be NULL

	pthread_mutex_t lock; // for all that follows
	struct arena arena;
	VEC(const struct block *) blocks;
	VEC(const struct routine *) routines;
	struct table block_table, routine_table;
};

// A place in code, as one thread sees it at one time.
struct code_view {
	const struct program *program;
	size_t version, everywhere_version;
	uint32_t generation;
	enum x86_mode mode;
};

// Part of a module, where a program has it.
struct region {
	struct module *module; // NULL if nothing is mapped
	uint64_t start, end;
	uint64_t to_offset; // from an address
	bool has_offsets;   // which a Fuchsia module has only if its file is found
};

// A zeroed one with `sideband` set is ready.
void code_free(struct code *code);
// NULL if there is no code there, no valid instruction, or no memory.
const struct block *code_block_at(struct code *code, const struct code_view *view,
				  const struct region *region, uint64_t address);
// Its first `count` instructions, which may be none. NULL if memory ran out.
const struct block *code_cut_block(struct code *code, const struct block *block, unsigned count);

// code_bytes.c

struct region code_region_at(const struct code *code, const struct code_view *view,
			     uint64_t address);
// Copies up to `size` bytes as they were in that generation, and gives how many there are.
size_t code_read(const struct code *code, const struct region *region, uint32_t generation,
		 uint64_t address, uint8_t *buffer, size_t size);
// All but its `number`.
struct routine code_symbolize_routine(struct module *module, uint64_t offset);
bool code_is_entry_point(struct module *module, uint64_t offset);

static inline uint64_t block_last_offset(const struct block *block)
{
	return block->count ? block->size - block->lengths[block->count - 1] : 0;
}

// What its last instruction is, rather than what it does.
static inline enum branch_kind block_class(const struct block *block)
{
	return block->flags & BLOCK_CALLS_NEXT ? BRANCH_CALL : block->kind;
}
