// The state of one walk up a user stack: what the files of this folder share.
#pragma once

#include "base/table.h"
#include "dwarf/cfi.h"
#include "unwind/unwind.h"

struct walk;

// What differs between CPUs. Registers go by their DWARF numbers.
struct unwind_arch {
	enum arch arch;
	uint8_t word_size;
	uint8_t sp, fp;
	uint8_t perf_pc, perf_sp; // in perf's numbering
	int8_t from_perf[48];	  // DWARF number plus one, by perf's number; 0 if none
	uint64_t callee_saved;	  // a bit for each register that keeps its value across a call
	// Steps out of code that has no unwind rules; false if it cannot be done safely.
	bool (*step_without_rules)(struct walk *walk);
};

extern const struct unwind_arch unwind_x86_64;

// NULL if we cannot unwind it.
const struct unwind_arch *unwind_arch_of(enum arch arch, const struct sample *sample);

enum step_kind {
	STEP_FROM_SP,
	STEP_FROM_FP,
	STEP_OUTERMOST,
	STEP_INTERPRET, // the row is too much for a rule
	STEP_NO_RULES,
};

// A row of call frame information, reduced to what finds the caller in nearly all code.
struct step_rule {
	int32_t kind : 8, cfa_offset : 24;
	int16_t return_offset; // from the CFA
	int16_t fp_offset;     // from the CFA; 0 if the frame pointer is unchanged
};
_Static_assert(sizeof(struct step_rule) == 8, "a cached rule is read with one load");

struct cached_rule {
	uint64_t offset;
	uint32_t module;
	struct step_rule rule;
};

struct cached_mapping {
	uint64_t start, size, version;
	uint64_t to_offset; // add to an address
	struct module *module;
	uint32_t module_id;
	bool is_data;
};

#define MAPPING_CACHE_SIZE 256

struct unwinder {
	const struct origin *origin;
	struct cached_mapping mappings[MAPPING_CACHE_SIZE];
	uint64_t time;			     // of the sample at hand
	struct cached_mapping timed_mapping; // the last that held only for that time
	VEC(struct cached_rule) rules;
	struct table rule_table;
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_arch *arch;
	const struct stack_request *request;
	struct bytes stack;
	uint64_t stack_start;
	bool swap;
	// Whether to recover every register. Few stacks need more than two, so that is tried first.
	bool is_thorough;
	bool wants_thorough;

	// The frame that is about to be left.
	uint64_t pc;
	bool is_return; // `pc` is a return address, rather than the next instruction to run
	uint64_t registers[CFI_COLUMNS], known;
	struct module *module; // NULL if `pc` is in no map
	uint64_t offset;       // of the instruction in `module`: the call, if `is_return`

	bool came_by_frame_pointer, is_on_other_stack;
	enum stack_end end; // set by a step that fails
};

// mappings.c

const struct cached_mapping *unwinder_load_mapping(struct unwinder *unwinder,
						   struct cached_mapping *slot, struct space space,
						   uint64_t address);

// NULL if no mapping contains the address.
static inline const struct cached_mapping *unwinder_mapping(struct unwinder *unwinder,
							    struct space space, uint64_t address)
{
	// Two ways, since small neighbours such as a program's code and its PLT share a slot.
	size_t index = ((address >> 17) * 0x9e3779b1 >> 16) % (MAPPING_CACHE_SIZE / 2);
	struct cached_mapping *slot = &unwinder->mappings[2 * index];
	if (likely(address - slot[0].start < slot[0].size && slot[0].version == space.version))
		return &slot[0];
	if (address - slot[1].start < slot[1].size && slot[1].version == space.version)
		return &slot[1];
	return unwinder_load_mapping(unwinder, slot, space, address);
}

// `mapping` is that of the instruction, and may be NULL.
static inline struct frame frame_in(const struct cached_mapping *mapping, uint64_t address,
				    uint32_t flags, uint32_t unknown_module)
{
	if (unlikely(!mapping))
		return (struct frame){ address, address, unknown_module, flags };
	return (struct frame){ address, address + mapping->to_offset, mapping->module_id, flags };
}

// rules.c

struct step_rule unwinder_make_rule(struct unwinder *unwinder, const struct unwind_arch *arch,
				    struct module *module, uint64_t offset, uint64_t hash);

// Steps out of the current frame by its whole row. False if the stack ends there.
bool walk_interpret(struct walk *walk);

// walk.c

enum stack_end walk_user_stack(struct unwinder *unwinder, const struct unwind_arch *arch,
			       const struct stack_request *request, struct frame_list *frames);

// Ends the walk. Returns false, for a step to pass on.
static inline bool walk_stop(struct walk *walk, enum stack_end end)
{
	walk->end = end;
	return false;
}

static inline bool walk_knows(const struct walk *walk, unsigned column)
{
	return column < CFI_COLUMNS && walk->known >> column & 1;
}

// Reads from the stack dump.
static inline bool walk_read(const struct walk *walk, uint64_t address, unsigned size,
			     uint64_t *value)
{
	struct cursor c = cursor_at(walk->stack, address - walk->stack_start, walk->swap);
	*value = take_uint(&c, size);
	return !c.failed;
}

// Ends the walk for want of the stack word at `address`.
bool walk_stop_unreadable(struct walk *walk, uint64_t address);
// Ends the walk for want of a register, or has it start again thoroughly.
bool walk_stop_unknown_register(struct walk *walk);
// The code at a run-time address, up to the end of its segment; nothing if we do not have it.
struct bytes walk_code_at(const struct walk *walk, uint64_t address);
