// A few bytes of trace can stand for any amount of work and output, so both have a budget. It grows
// with the bytes that have been used, and so a trace that far outruns it is refused at once.
#pragma once

#include "base/text.h"

// Work is counted in what takes about a nanosecond on a slow machine.
enum {
	COST_OF_BYTE = 16,
	COST_OF_STEP = 32,
	COST_OF_PART = 12, // of a superblock
	COST_OF_FRAME_SEARCHED = 1,
	COST_OF_FRAME_SUMMED = 8,
	COST_OF_FRAME_SAMPLED = 32,
	COST_OF_ENTRY = 512, // in a table, where it also takes memory
	COST_OF_TOTAL = 256,
	COST_OF_NAME = 256,  // that cannot be kept for the next time
	COST_OF_CODE = 2048, // that is read and decoded for a block
	COST_OF_CODE_BYTE = 16,
	COST_OF_PATCHED_BYTE = 128,
};

struct trace;

struct trace_budget {
	const struct trace *trace;
	const struct text *out; // may be NULL
	uint64_t bytes;		// of the trace, that have been used
	uint64_t work, most_work;
	uint64_t most_output; // as `out` counts what it has written
};

struct trace_budget trace_budget_of(const struct trace *trace, const struct text *out);
// So many more bytes have been used. A budget that is spent stays so.
void trace_budget_earn(struct trace_budget *budget, uint64_t bytes);
// What all of the trace earns.
uint64_t trace_budget_most_work(const struct trace *trace);
// NULL unless it is spent.
struct unspool_error *trace_budget_check(const struct trace_budget *budget) MUST_CHECK;

static inline void trace_budget_pay(struct trace_budget *budget, uint64_t cost)
{
	budget->work += cost;
}

static inline bool trace_budget_is_spent(const struct trace_budget *budget)
{
	return unlikely(budget->work > budget->most_work ||
			(budget->out && budget->out->written > budget->most_output));
}
