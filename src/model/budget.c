#include "model/budget.h"

#include <inttypes.h>

#define PAST_BUDGET                                                                              \
	"%s: at offset %" PRIu64 ": expands past the limit of %" PRIu64 " %s for a file of its " \
	"size"

// docs/limits.md compares these with real files. Packed files count on them, so they never fall.
static const struct {
	uint64_t base, per_byte;
	const char *what;
} budgets[] = {
	[BUDGET_EXPANSION] = { GIB, 16384, "bytes of records" },
	[BUDGET_RECORDS] = { 8 << 20, 1, "records" },
	[BUDGET_STEPS] = { 128 << 20, 512, "frames and other steps of work" },
	[BUDGET_KEPT] = { 4 << 20, 8, "distinct stacks, maps and names" },
	[BUDGET_TABLE] = { 512 * MIB, 1024, "bytes in one table" },
	[BUDGET_OUTPUT] = { GIB, 16384, "bytes of output" },
};

uint64_t budget_for_size(enum budget_kind kind, uint64_t stored_size)
{
	uint64_t share;
	if (!stored_size || __builtin_mul_overflow(stored_size, budgets[kind].per_byte, &share))
		return UINT64_MAX;
	return saturating_add(budgets[kind].base, share);
}

uint64_t budget_size_for(enum budget_kind kind, uint64_t amount)
{
	uint64_t base = budgets[kind].base;
	return amount > base ? (amount - base) / budgets[kind].per_byte + 1 : 0;
}

// This is told however much damage has been listed before.
void budget_cut(struct input *input, enum budget_kind kind, const char *file, uint64_t offset)
{
	input->damage.places++;
	input->damage.is_unmeasured = true;
	notify_warning(input->notifier, PAST_BUDGET "; only what comes before is used", file,
		       offset, budget_of(input, kind), budgets[kind].what);
}

struct unspool_error *budget_refusal(const struct input *input, enum budget_kind kind,
				     uint64_t limit)
{
	return error_new(UNSPOOL_ERROR_INPUT, PAST_BUDGET, input->name, input->bytes_done, limit,
			 budgets[kind].what);
}
