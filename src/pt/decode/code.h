// The traced code, as blocks: runs of instructions that end at a branch.
//
// A block is decoded once for each binary, wherever and however often that was mapped. It is linked
// to the blocks that follow it. Blocks that have run one after another within a call are joined
// into a superblock, which from then on is decoded, replayed and counted as one. All threads share
// them.
#pragma once

#include <stdatomic.h>

#include "pt/decode/x86.h"
#include "pt/sideband/sideband.h"

#define BLOCK_MAX_INSTRUCTIONS 64
#define SUPERBLOCK_MAX_PARTS 16
// With more, the ways through a loop are so many that few of them run twice.
#define SUPERBLOCK_MAX_OUTCOMES 6

// A function, as far as symbols or unwind tables tell. What they do not cover is one routine for
// each module, with no bounds.
struct routine {
	struct module *module;
	uint64_t start, end; // offsets; both 0 if unknown
	const char *symbol;  // NULL if it has none
	// The same for the parts that a compiler has split a function into; NULL if unknown.
	const struct routine *family;
	uint32_t number;
	uint32_t stem_length; // of the symbol, without the suffix of a cold part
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

typedef _Atomic(const struct block *) block_link;

// A superblock has only the first group of fields. It starts as its first part does, and ends as
// its last one does.
struct block {
	const struct routine *routine;
	uint64_t offset, end;
	uint32_t number;
	uint16_t count;
	uint8_t kind; // enum branch_kind, of the last instruction
	uint8_t flags;
	const struct block *last;	  // of its parts
	const struct block *const *parts; // a plain block is its own only one
	block_link superblocks[2];
	uint16_t shape; // tells it from the others that start with the same block
	uint8_t part_count;

	uint8_t mode;
	uint16_t size;
	bool is_cut; // before its end, as by an interrupt
	// After it, and at its branch's target; NULL until first followed. A block that cannot
	// branch has its successor in both, and so has a direct jump.
	block_link next[2];
	int32_t displacement;
	uint32_t generation; // how many of the kernel's patches it has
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
	// What decoding blocks has cost, as budget.h counts. Past the most, no more are decoded.
	_Atomic uint64_t work;
	uint64_t most_work;

	pthread_mutex_t lock; // for all that follows
	struct arena arena;
	VEC(const struct block *) blocks;
	VEC(const struct routine *) routines;
	struct table block_table, routine_table, family_table;
	atomic_size_t superblock_count;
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

// A zeroed one with `sideband` and `most_work` set is ready.
void code_free(struct code *code);
// NULL if there is no code there, no valid instruction, or no memory.
const struct block *code_block_at(struct code *code, const struct code_view *view,
				  const struct region *region, uint64_t address);
// Its first `count` instructions, which may be none. NULL if memory ran out.
const struct block *code_cut_block(struct code *code, const struct block *block, unsigned count);

// superblocks.c

// `outcomes` are those that lead from the first part to the last, below a set bit. NULL if there
// is no room for another superblock.
const struct block *code_join_blocks(struct code *code, const struct block *const *parts,
				     unsigned count, unsigned outcomes);

// code_bytes.c

struct region code_region_at(const struct code *code, const struct code_view *view,
			     uint64_t address);
// Copies up to `size` bytes as they were in that generation, and gives how many there are.
size_t code_read(struct code *code, const struct region *region, uint32_t generation,
		 uint64_t address, uint8_t *buffer, size_t size);
// All but its `number` and `family`.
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
