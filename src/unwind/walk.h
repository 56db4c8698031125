// The state of one walk up a user stack, and the caches that walks share.
#pragma once

#include "base/table.h"
#include "unwind/chain.h"
#include "unwind/unwind.h"

enum step_kind {
	STEP_FROM_SP,
	STEP_FROM_FP,
	STEP_TO_LINK,	// as from the stack pointer, but the return address is still in a register
	STEP_INTERPRET, // the row is too much for a rule
	STEP_THROWS,	// see throw.c
	STEP_OUTERMOST,
	STEP_SWITCHES_STACKS,
	STEP_NO_RULES,
};

// A row of call frame information, reduced to what finds the caller in nearly all code.
struct step_rule {
	uint32_t kind : 4;
	uint32_t is_on_trial : 1; // see proof.c
	uint32_t is_guessed : 1, is_synthetic_return : 1,
		has_no_frame_record : 1; // as in `struct found_row`
	int32_t cfa_offset : 24;
	int16_t return_offset; // from the CFA
	int16_t fp_offset;     // from the CFA; 0 if the frame pointer is unchanged
};
_Static_assert(sizeof(struct step_rule) == 8, "a cached rule is read with one load");

// A place in code, as it is in every process.
struct pc_key {
	uint64_t offset;
	uint32_t module;
	uint8_t arch;
	bool is_return, is_thumb;
	bool is_second_try; // asks for find_second_row()
};

// What the code at a place says of the row that the tables have for it.
enum reading {
	READING_NONE, // It has not been read yet.
	READING_SILENT,
	READING_AGREES,
	READING_DISAGREES,
};

struct cached_rule {
	struct pc_key key;
	struct step_rule rule;
	uint64_t function; // where its tables start, in the binary's own addresses
	uint32_t function_size;
	uint8_t reading;
	bool rests_on_guess; // as its row does
};

// From this offset in a function on, its frame is so deep.
struct depth_change {
	uint32_t offset;
	int32_t depth;
};

struct swept_function {
	uint64_t start;
	uint32_t module;
	uint32_t size;	       // of the part that has been swept
	uint32_t first, count; // of its changes
	bool is_body_settled;
	int32_t body; // the depth that is assumed for the rest
};

struct depths {
	VEC(struct swept_function) functions;
	VEC(struct depth_change) changes;
	struct table table;
};

// What a frame-pointer chain lacks between a frame and the next.
struct mend {
	bool has_gap, has_caller;
	bool is_return;	       // The caller's very call is known, and not just its function.
	bool is_beside_callee; // The caller is in the module of the inner frame.
	bool is_adjacent;      // If the inner frame made a call, the outer one is its very caller.
	uint64_t offset;       // the caller's
};

struct pending_mend {
	size_t index;
	struct mend mend;
};

// A frame of a chain. Frames that lack a record alike have the same `frameless`, and the rest 0.
struct cached_link {
	uint64_t key, frameless;
};

struct cached_calls {
	uint64_t key;
	struct calls calls;
};

struct cached_mend {
	uint64_t frameless, next_key;
	struct mend mend;
};

struct cached_row {
	struct pc_key key;
	struct found_row found;
};

struct cached_mapping {
	uint64_t start, size, version;
	uint64_t to_offset; // add to an address
	struct module *module;
	uint32_t module_id;
	bool is_data;
};

// All that a quick step has to know of a run-time address.
struct cached_step {
	uint64_t pc, offset;
	struct step_rule rule;
	uint32_t module;
	uint32_t tag; // see step_tag()
};

// The innermost frames of a stack, and the registers of their caller.
struct prefetched_walk {
	uint64_t pc, sp, fp;
	size_t frame_count;
	struct frame frames[192];
};

#define MAPPING_CACHE_SIZE 256
#define STEP_CACHE_SIZE 4096
#define ROW_CACHE_SIZE 256
#define CLEARED_CACHE_SIZE 4096
#define LINK_CACHE_SIZE 2048
#define CALLS_CACHE_SIZE 1024

struct unwinder {
	struct cached_step steps[STEP_CACHE_SIZE];
	const struct origin *origin;
	struct foreign_stepper *stepper;   // It may be NULL.
	struct shared_rules *shared_rules; // So may this.
	struct cached_mapping mappings[MAPPING_CACHE_SIZE];
	uint64_t time;			     // of the sample at hand
	struct cached_mapping timed_mapping; // the last that held only for that time
	VEC(struct cached_rule) rules;
	struct table rule_table;
	struct cached_row rows[ROW_CACHE_SIZE];
	uint64_t cleared[CLEARED_CACHE_SIZE]; // doubts that have been settled
	struct depths depths;
	struct cached_link links[LINK_CACHE_SIZE];
	VEC(struct cached_link) all_links;
	struct table link_table;
	struct cached_calls calls[CALLS_CACHE_SIZE];
	VEC(struct cached_mend) mends;
	VEC(struct pending_mend) pending_mends;
	struct table mend_table;
	struct {
		uint64_t version;
		bool has_hotspot;
	} last_space;						// that skips.c has looked through
	struct prefetched_walk prefetched_walks[WALKS_AT_ONCE]; // This comes last.
};

// The frame that is about to be left.
struct position {
	uint64_t pc;	// with ARM's Thumb bit, where that is known
	bool is_return; // `pc` is a return address, rather than the next instruction to run
	bool came_by_frame_pointer, is_on_other_stack;
	uint64_t known, registers[CFI_COLUMNS];
};

struct walk {
	struct unwinder *unwinder;
	const struct cpu *cpu;
	const struct stack_request *request;
	struct bytes stack;
	uint64_t stack_start;
	uint64_t pointer_mask; // takes the signature off a return address
	bool swap;
	// Whether to recover every register. Few stacks need more than two, so that is tried first.
	bool is_thorough;
	bool wants_thorough;
	// Whether to check every step, after a walk that went astray.
	bool doubts_tables;
	// Whether a thorough walk lacked a register, which the code of a callee may show to be
	// kept.
	bool lacks_register;
	// An exception may be about to land, and the frame pointer be that of its handler's frame.
	bool is_below_throw, doubts_fp;

	struct position at;
	struct module *module; // NULL if `at.pc` is in no map
	struct pc_key place;
	size_t first_frame;	// in the list that the walk adds to
	uint32_t callee_module; // NONE for the innermost frame
	enum stack_end end;	// set by a step that fails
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

// The bits of a pointer that can be part of an address in the space.
uint64_t pointer_mask_of(const struct cpu *cpu, struct space space);

// registers.c

// NULL if we cannot unwind the sample's program.
const struct cpu *cpu_of_sample(const struct sample *sample, enum arch arch);

// `number` is perf's.
static inline bool sampled_register(const struct sample *sample, unsigned number, uint64_t *value)
{
	uint64_t bit = UINT64_C(1) << number;
	if (!(sample->register_mask & bit))
		return false;
	// Recorders seldom leave out a low register, and baseline x86-64 counts bits by a call.
	uint64_t left_out = ~sample->register_mask & (bit - 1);
	*value = sample->registers[likely(!left_out) ? number
						     : number - __builtin_popcountll(left_out)];
	return true;
}

// Puts the walk at the sampled instruction. False unless the sample has the two registers that any
// walk needs.
bool walk_load_registers(struct walk *walk);

// rules.c

static inline struct pc_key pc_key_of(const struct cpu *cpu, const struct cached_mapping *mapping,
				      uint64_t pc, bool is_return)
{
	bool is_thumb = cpu->arch == ARCH_ARM && pc & 1;
	return (struct pc_key){ pc - is_thumb + mapping->to_offset, mapping->module_id, cpu->arch,
				is_return, is_thumb };
}

// False if we do not have the module's code.
bool site_of(struct module *module, struct pc_key place, struct site *site);
struct step_rule unwinder_rule_at(struct unwinder *unwinder, struct module *module,
				  struct pc_key place);
// NULL if memory ran out. Holds until the next rule is asked for.
struct cached_rule *unwinder_load_rule(struct unwinder *unwinder, struct module *module,
				       struct pc_key place);
// Holds until the next call.
const struct found_row *unwinder_row_at(struct unwinder *unwinder, struct module *module,
					struct pc_key place);

// The bits of a tag below this say what kind of frame it is for.
#define TAG_VERSION_UNIT 8

// Tells the entries of one address space and kind of frame from the rest. It is never 0.
static inline uint32_t step_tag(const struct cpu *cpu, struct space space, bool is_return)
{
	return (uint32_t)space.version * TAG_VERSION_UNIT | (cpu->word_size == 4) << 2 |
	       is_return << 1 | 1;
}

static inline struct cached_step *step_slot(struct unwinder *unwinder, uint64_t pc)
{
	return &unwinder->steps[(pc ^ pc >> 12) % STEP_CACHE_SIZE];
}

// The frame that a new rule is tried on.
struct witness {
	const struct stack_request *request;
	uint64_t sp; // as an offset into the dump
};

// As unwinder_rule_at(), and leaves the rule in the slot of `pc` if it suits a quick step.
struct step_rule unwinder_step_at(struct unwinder *unwinder, const struct cached_mapping *mapping,
				  struct pc_key place, uint64_t pc, uint32_t tag,
				  struct witness witness);
// False unless the slot of `pc` then has it.
bool unwinder_learn_step(struct unwinder *unwinder, const struct cpu *cpu, struct witness witness,
			 uint64_t pc, bool is_return);

// Where a cached rule leads, as offsets into the dump. Both words can be read.
struct quick_step {
	uint64_t sp, saved_pc, saved_fp;
	bool restores_fp;
};

// False if the step is not a plain one within the dump. `sp` and `fp` are offsets too.
static inline bool plan_quick_step(struct step_rule rule, uint64_t sp, uint64_t fp,
				   uint64_t last_word, struct quick_step *to)
{
	to->sp = (rule.kind == STEP_FROM_FP ? fp : sp) + rule.cfa_offset;
	to->saved_pc = to->sp + rule.return_offset;
	to->saved_fp = rule.fp_offset ? to->sp + rule.fp_offset : to->saved_pc;
	to->restores_fp = (rule.fp_offset != 0) & (to->saved_fp >= sp);
	return to->sp > sp && to->saved_pc >= sp && to->saved_pc <= last_word &&
	       to->saved_fp <= last_word;
}

static inline bool suits_quick_steps(const struct unwinder *unwinder, const struct cpu *cpu,
				     const struct stack_request *request)
{
	return cpu->word_size == 8 && unwinder->origin->big_endian == HOST_IS_BIG_ENDIAN &&
	       request->sample->stack.size >= 8 && !request->is_in_exec;
}

static inline uint32_t stack_offset_of(uint64_t sp, uint64_t stack_start)
{
	return MIN(sp - stack_start, MAX_STACK_OFFSET);
}

static inline void put_quick_frame(struct frame *frame, const struct cached_step *known,
				   bool is_return, uint64_t sp)
{
	*frame = (struct frame){ known->pc, known->offset, known->module,
				 is_return ? FRAME_RETURN : 0, stack_offset_of(sp, 0) };
}

// shared_rules.c. Both accept NULL.

bool shared_rules_find(struct shared_rules *shared, struct pc_key place, struct step_rule *rule);
void shared_rules_add(struct shared_rules *shared, struct pc_key place, struct step_rule rule);

// calls.c

enum return_kind {
	NO_RETURN,
	POSSIBLE_RETURN,
	// From a direct call to a function that has tables. For a frame that has none, that is
	// another function, unless it went on by a tail call.
	RETURN_FROM_ANOTHER,
};

enum return_kind walk_judge_return(const struct walk *walk, uint64_t pc);
// False unless we have the code that `pc` returns to.
bool walk_return_site(const struct walk *walk, uint64_t pc, struct site *site);
// `pc` has to be a possible return address.
struct step_rule walk_rule_for_return(const struct walk *walk, uint64_t pc);

// These judge where a step has led.

// Whether it is somewhere that a function might return to.
bool walk_is_plausible(const struct walk *walk);
bool walk_is_at_zeroed_link(const struct walk *walk);
// Whether it follows a direct call of the function that was left.
bool walk_follows_own_call(const struct walk *walk);

// proof.c

static inline uint64_t *unwinder_cleared_slot(struct unwinder *unwinder, uint64_t key)
{
	return &unwinder->cleared[(key >> 1) % CLEARED_CACHE_SIZE];
}

// Ends the rule's trial if it passes.
void unwinder_try_rule(struct unwinder *unwinder, struct module *module, struct cached_rule *cached,
		       struct witness witness);
enum reading unwinder_read_code(struct module *module, struct cached_rule *cached);
enum reading walk_read_code(const struct walk *walk);
// Whether the code at the walk's place has been found to contradict its tables.
bool walk_is_overruled(const struct walk *walk);

// depths.c

// Whether a sweep of the function finds the frame that the rule tells of.
bool depths_bear_out(struct depths *depths, const struct site *site,
		     const struct cached_rule *cached, bool is_prologue_enough);
void depths_free(struct depths *depths);

// doubts.c

// Judges the step that the walk has just taken from `sp`, by the guessed row of `place`.
bool walk_bears_out_guess(const struct walk *walk, uint64_t sp, struct pc_key place);

// chain.c. The part of an x86 chain that these mend starts at `first`.

// False if it is sure to stop short of its thread's entry point.
bool mend_user_chain(struct unwinder *unwinder, struct space space, size_t first,
		     struct frame_list *frames);
void mend_kernel_chain(struct unwinder *unwinder, struct space space, size_t first,
		       struct frame_list *frames);

// fibers.c

// Whether a return address is the one that a fiber's first function was given.
bool is_fiber_start(const struct site *site);
// Whether the site is in a function such as longjmp(), and some of the registers that find its
// frame are already those of where it is going.
bool is_between_stacks(const struct site *site, bool has_tables);

// frameless.c

enum frameless {
	HAS_FRAME, // or nothing says otherwise
	MAY_HAVE_NO_FRAME,
	HAS_NO_FRAME,
};

// For a frame whose code we do not have. With HAS_NO_FRAME, it gives the caller's registers.
enum frameless walk_judge_innermost(const struct walk *walk, uint64_t *pc, uint64_t *sp);

// Whether the frame pointer is that of a function that V8 has generated.
bool walk_is_in_v8_frame(const struct walk *walk);

// skips.c

// Whether the frame record at `record`, which returns to `pc`, may be an outer frame's. `end` has
// to say why the walk's frame has no rules.
bool walk_may_skip_frames(const struct walk *walk, uint64_t record, uint64_t pc);

// The steps below move the walk to the caller, or return false with the reason in `end`.

// interpret.c

bool walk_step_by_row(struct walk *walk, const struct cfi_row *row);

// scratch.c

// After a step from `callee`, adds what its code tells of the registers that a call may change.
void walk_recover_scratch(struct walk *walk, const struct position *callee);

// foreign.c

// Also adds the frame, unless the code is unknown to the stepper. `frames` has room for it.
enum foreign_outcome walk_step_foreign(struct walk *walk, struct frame_list *frames);

// red_zone.c

// For tables that keep the CFA below the stack pointer. Leaves the walk where it was if it fails.
bool walk_step_without_red_zone(struct walk *walk);

// guess.c

bool walk_step_without_rules(struct walk *walk);

// throw.c

// Whether a frame with that row may be overwriting the registers that it has saved.
bool may_land_exception(const struct site *site, const struct cfi_row *row);
// `depth` is how many frames are within this one.
bool walk_step_out_of_throw(struct walk *walk, size_t depth);
bool walk_step_below_throw(struct walk *walk, struct step_rule rule);

// walk.c

bool walk_step_as_told(struct walk *walk, struct step_rule rule);

enum stack_end walk_user_stack(struct unwinder *unwinder, const struct cpu *cpu,
			       const struct stack_request *request, struct frame_list *frames);

// Ends the walk. Returns false, for a step to pass on.
static inline bool walk_stop(struct walk *walk, enum stack_end end)
{
	walk->end = end;
	return false;
}

static inline bool walk_knows(const struct walk *walk, unsigned column)
{
	return column < CFI_COLUMNS && walk->at.known >> column & 1;
}

// Reads from the stack dump.
static inline bool walk_read(const struct walk *walk, uint64_t address, unsigned size,
			     uint64_t *value)
{
	struct cursor c = cursor_at(walk->stack, address - walk->stack_start, walk->swap);
	*value = take_uint(&c, size);
	return !c.failed;
}

static inline bool walk_read_word(const struct walk *walk, uint64_t address, uint64_t *value)
{
	return walk_read(walk, address, walk->cpu->word_size, value);
}

// The mapping of the instruction that `pc` stands for; NULL if there is none.
static inline const struct cached_mapping *walk_mapping_of(const struct walk *walk, uint64_t pc,
							   bool is_return)
{
	uint64_t address = walk->cpu->arch == ARCH_ARM ? pc & ~UINT64_C(1) : pc;
	return unwinder_mapping(walk->unwinder, walk->request->user, address - is_return);
}

// Ends the walk for want of the stack word at `address`.
bool walk_stop_unreadable(struct walk *walk, uint64_t address);
// Ends the walk for want of a register, or has it start again thoroughly.
bool walk_stop_unknown_register(struct walk *walk);
