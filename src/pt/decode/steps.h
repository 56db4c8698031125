// What a trace decodes to: the blocks and superblocks that ran, in order, with notes between them.
// How blocks are joined varies from run to run, so no result may depend on it.
#pragma once

#include "pt/decode/code.h"

// A note is a step whose block has one of these kinds, and no instructions.
enum note_kind {
	NOTE_TIME = BRANCH_KIND_COUNT, // in TSC ticks, as of the end of the next branch
	NOTE_THREAD,		       // its number; the steps that follow are its own
	NOTE_LIKELY_THREAD,	       // the same, unless the chunk before knew better
	NOTE_CR3,
	NOTE_BUS_RATIO,
	NOTE_LOST_TIMING, // MTC packets in the high half, CYC packets in the low
	NOTE_ENABLED,
	NOTE_DISABLED,	  // the value is 1 if it was interrupted, 0 if by the last instruction
	NOTE_INTERRUPTED, // the block before is cut where it happened
	NOTE_STOPPED,
	NOTE_TRANSACTION,
	NOTE_COMMITTED,
	NOTE_ABORTED,
	NOTE_PTWRITE,
	NOTE_GAP, // an index of the gaps that come with the steps
	NOTE_END, // of the steps
	NOTE_KIND_END,
};

struct step {
	const struct block *block;
	uint64_t value; // the block's address, or as the note's kind says
};

struct steps {
	VEC(struct step);
	size_t parts; // as many as there would be with no superblocks
	size_t bytes; // of the trace, that they were decoded from
};

enum gap_cause {
	GAP_OVERFLOW,	 // the CPU could not write packets fast enough
	GAP_LOST,	 // the recorder's buffer was full
	GAP_UNMAPPED,	 // the sideband has no code at the address
	GAP_NO_CODE,	 // it has, but we do not have the bytes
	GAP_UNKNOWN_CR3, // no known process had that address space
	GAP_BAD_PACKET,
	GAP_MISMATCH, // the packets do not fit the code
	// The rest are no errors.
	GAP_NOT_RECORDED, // between snapshots, or where a circular buffer wraps
	GAP_AFTERMATH,	  // a return to a call that was made during an earlier gap
	GAP_CAUSE_COUNT,
};

struct gap {
	enum gap_cause cause;
	uint64_t offset;  // in the stream
	uint64_t address; // 0 if unknown
	uint64_t cr3;
	const struct module *module; // may be NULL
};

static inline bool is_note(const struct step *step)
{
	return step->block->kind >= BRANCH_KIND_COUNT;
}

static inline struct step step_of_part(const struct step *step, const struct block *part)
{
	return (struct step){ part, step->value + (part->offset - step->block->offset) };
}

static inline struct step step_last_part(const struct step *step)
{
	return step_of_part(step, step->block->last);
}

// Goes through steps as plain blocks.
struct step_parts {
	const struct step *step, *end;
	size_t index;
};

static inline struct step_parts step_parts_of(const struct step *steps, size_t count)
{
	return (struct step_parts){ steps, steps + count };
}

static inline bool step_parts_next(struct step_parts *parts, struct step *part)
{
	if (parts->step == parts->end)
		return false;
	const struct block *whole = parts->step->block;
	*part = step_of_part(parts->step, whole->parts[parts->index++]);
	if (parts->index == whole->part_count)
		*parts = (struct step_parts){ parts->step + 1, parts->end };
	return true;
}

static inline uint64_t step_end(const struct step *step)
{
	return step->value + (step->block->end - step->block->offset);
}
