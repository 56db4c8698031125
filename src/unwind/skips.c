// Code that never set the frame pointer leaves an outer frame's there, and to follow that would
// skip the frames in between. Their return addresses would then lie between the stack pointer and
// the frame record. So may stale ones, in a frame that is the record's own, and this tells them
// apart.
#include "unwind/walk.h"

#define LARGEST_INTERPRETER (128 * KIB)
#define LARGEST_ARGUMENTS (64 * KIB)

// The part of the stack that a step by the frame pointer would pass over.
struct gap {
	const struct walk *walk;
	uint64_t sp, fp, record;
	uint64_t word;
};

static bool is_generated(const struct walk *walk, uint64_t pc)
{
	const struct cached_mapping *mapping = walk_mapping_of(walk, pc & walk->pointer_mask, true);
	return mapping && !mapping->is_data && mapping->module->kind == MODULE_ANONYMOUS;
}

static bool has_tables(const struct walk *walk, uint64_t pc)
{
	struct step_rule rule = walk_rule_for_return(walk, pc);
	return rule.kind != STEP_NO_RULES && !rule.is_guessed;
}

// Whether the rules from a return address in `slot` lead to the record, as they do if it is live.
static bool leads_to_record(const struct gap *gap, uint64_t slot, uint64_t pc)
{
	for (uint64_t sp = slot + gap->word;;) {
		struct step_rule rule = walk_rule_for_return(gap->walk, pc);
		if (rule.kind != STEP_FROM_SP || rule.cfa_offset <= 0)
			return rule.kind != STEP_OUTERMOST;
		sp += rule.cfa_offset;
		slot = sp + rule.return_offset;
		if (slot > gap->record)
			return slot == gap->record + gap->word;
		if (!walk_read_word(gap->walk, slot, &pc) ||
		    walk_judge_return(gap->walk, pc) == NO_RETURN)
			return false;
	}
}

// A return address that is part of a record within the gap is stale: were that record live, the
// frame pointer would have led to it.
static bool has_live_return(const struct gap *gap, bool may_be_generated)
{
	uint64_t before = 0, pc;
	for (uint64_t slot = gap->sp; slot < gap->record && walk_read_word(gap->walk, slot, &pc);
	     slot += gap->word, before = pc) {
		bool is_in_record = before > slot && before < gap->fp;
		if (!is_in_record && walk_judge_return(gap->walk, pc) != NO_RETURN &&
		    (may_be_generated || !is_generated(gap->walk, pc)) &&
		    leads_to_record(gap, slot, pc))
			return true;
	}
	return false;
}

// An interpreted frame that is in a call may have the remains of an earlier one just below it.
static bool is_own_stale_return(const struct gap *gap, uint64_t pc)
{
	const struct position *at = &gap->walk->at;
	return at->came_by_frame_pointer && MAX(pc, at->pc) - MIN(pc, at->pc) < LARGEST_INTERPRETER;
}

// HotSpot's compilers save the frame pointer beside the return address, and then leave it as it is.
static bool has_unlinked_record(const struct gap *gap, uint64_t end)
{
	uint64_t saved, pc;
	for (uint64_t slot = gap->sp; slot < end && walk_read_word(gap->walk, slot, &saved);
	     slot += gap->word)
		if (saved == gap->fp && walk_read_word(gap->walk, slot + gap->word, &pc) &&
		    is_generated(gap->walk, pc) && !is_own_stale_return(gap, pc))
			return true;
	return false;
}

// Below its record, a frame of HotSpot's interpreter has its caller's stack pointer, and then its
// own for as long as it is in a call. Later releases keep that in words from the frame pointer.
static bool is_calling_interpreter(const struct gap *gap, uint64_t *last_sp)
{
	uint64_t sender_sp;
	if (!walk_read_word(gap->walk, gap->record - gap->word, &sender_sp) ||
	    sender_sp - (gap->record + 2 * gap->word) >= LARGEST_ARGUMENTS ||
	    !walk_read_word(gap->walk, gap->record - 2 * gap->word, last_sp))
		return false;
	if (-*last_sp < LARGEST_ARGUMENTS)
		*last_sp = gap->fp + *last_sp * gap->word;
	return *last_sp > gap->sp && *last_sp < gap->record;
}

static bool has_hotspot(const struct walk *walk)
{
	struct space space = walk->request->user;
	__auto_type last = &walk->unwinder->last_space;
	if (last->version == space.version)
		return last->has_hotspot;
	const struct mapping *mapping = space_find_from(space, 0);
	while (mapping && !starts_with(base_name(mapping->module->path), "libjvm.so"))
		mapping = space_find_from(space, mapping->end);
	last->version = space.version;
	return last->has_hotspot = mapping;
}

bool walk_may_skip_frames(const struct walk *walk, uint64_t record, uint64_t pc)
{
	const struct cpu *cpu = walk->cpu;
	struct gap gap = { walk, walk->at.registers[cpu->sp], walk->at.registers[cpu->fp], record,
			   cpu->word_size };
	uint64_t last_sp;
	// Nothing is known of how a missing binary was compiled.
	if (walk->end == END_BINARY_MISSING || walk->end == END_BINARY_CHANGED)
		return has_live_return(&gap, true);
	// The record may be that of the compiled code or the stub by which a runtime was entered.
	// Such a stub has the address of what it calls in its frame, so once a record has led into
	// it, an address of generated code alone shows nothing.
	if (has_tables(walk, pc))
		return has_live_return(&gap, !walk->at.came_by_frame_pointer) ||
		       has_unlinked_record(&gap, record);
	// These two leave many stale addresses in their frames, but we know how they link them.
	if (!has_hotspot(walk))
		return !walk_is_in_v8_frame(walk) && has_live_return(&gap, true);
	return is_calling_interpreter(&gap, &last_sp) && has_unlinked_record(&gap, last_sp);
}
