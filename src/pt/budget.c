#include "pt/budget.h"

#include "pt/trace.h"

#define WORK_BASE (UINT64_C(1) << 32)
#define WORK_PER_BYTE 8192
#define OUTPUT_BASE GIB
#define OUTPUT_PER_BYTE 32768
// A compressed trace earns as if it had expanded no more than this.
#define MAX_EARNING_EXPANSION 16

static uint64_t earning_bytes(const struct trace *trace, uint64_t bytes)
{
	return MIN(bytes, trace->stored_size * MAX_EARNING_EXPANSION);
}

struct trace_budget trace_budget_of(const struct trace *trace, const struct text *out)
{
	return (struct trace_budget){ trace, out, .most_work = WORK_BASE,
				      .most_output = (out ? out->written : 0) + OUTPUT_BASE };
}

void trace_budget_earn(struct trace_budget *budget, uint64_t bytes)
{
	if (trace_budget_is_spent(budget))
		return;
	uint64_t earning = earning_bytes(budget->trace, budget->bytes + bytes) -
			   earning_bytes(budget->trace, budget->bytes);
	budget->bytes += bytes;
	budget->most_work += earning * WORK_PER_BYTE;
	budget->most_output += earning * OUTPUT_PER_BYTE;
	trace_budget_pay(budget, bytes * COST_OF_BYTE);
}

uint64_t trace_budget_most_work(const struct trace *trace)
{
	return WORK_BASE + earning_bytes(trace, trace_size(trace)) * WORK_PER_BYTE;
}

struct unspool_error *trace_budget_check(const struct trace_budget *budget)
{
	if (!trace_budget_is_spent(budget))
		return NULL;
	return error_new(
		UNSPOOL_ERROR_INPUT, "%s: %s", budget->trace->input->name,
		budget->work > budget->most_work
			? "the trace expands past the limit of work for its size, by long "
			  "loops that use no packets or by very deep stacks"
			: "the output passes the limit of 1 GiB and 32,768 times the trace's "
			  "size; choose a part of it with --time or --tid");
}
