// A few bytes can stand for any number of samples, frames or names. So each kind of work has a
// budget: a fixed amount, and some more for each byte that the input has as it is stored.
#pragma once

#include "model/input.h"

enum budget_kind {
	BUDGET_EXPANSION, // Bytes that come out of compressed records.
	BUDGET_RECORDS,	  // Records, or the events that are made of them.
	BUDGET_STEPS,	  // The frames of all samples, and what base/work.h counts.
	BUDGET_KEPT,	  // Distinct stacks, and what else stays in memory by its weight in those.
	BUDGET_TABLE,	  // Bytes of any one table that an output builds.
	BUDGET_OUTPUT,	  // Bytes that an output writes.
};

// What keeping each of these costs, in stacks.
#define COST_OF_AGGREGATE 2
#define COST_OF_THREAD 4
#define COST_OF_FRAME 16
#define COST_OF_MODULE 32
#define TEXT_PER_STACK 64

// A live recording has no stored bytes, and so no limit.
uint64_t budget_for_size(enum budget_kind kind, uint64_t stored_size);
// The least size of a file whose budget covers `amount`.
uint64_t budget_size_for(enum budget_kind kind, uint64_t amount);

static inline uint64_t budget_of(const struct input *input, enum budget_kind kind)
{
	return MAX(budget_for_size(kind, input->stream.stored_size),
		   kind == BUDGET_RECORDS ? input->promised_records : 0);
}

// Warns that the input is read only up to `offset`, and counts the rest as damage.
void budget_cut(struct input *input, enum budget_kind kind, const char *file, uint64_t offset);
// The error of an output that would pass `limit`.
struct unspool_error *budget_refusal(const struct input *input, enum budget_kind kind,
				     uint64_t limit) MUST_CHECK;
