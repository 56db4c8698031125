// A bound on the work of making tables. Any number of units may share a line program, and entries a
// list of ranges, so a small file could otherwise take any amount of time and memory. A byte that
// is read or kept costs one.
#pragma once

#include <stdatomic.h>

#include "base/util.h"

// One for a binary and all the files that it refers to. Its owner tells the user of the flags.
struct dwarf_budget {
	_Atomic int64_t left;
	atomic_bool is_spent;	 // no more tables are made
	atomic_bool is_too_deep; // a function was not read past LIMIT_NESTING
};

// False once the budget is spent.
static inline bool budget_pay(struct dwarf_budget *budget, uint64_t cost)
{
	if (!budget->is_spent && atomic_fetch_sub(&budget->left, (int64_t)cost) < (int64_t)cost)
		budget->is_spent = true;
	return !budget->is_spent;
}

// Gathers small costs, so that threads seldom meet at the budget.
struct meter {
	struct dwarf_budget *budget;
	uint64_t owed;
};

#define METER_STEP (256 * KIB)

static inline struct meter meter_start(struct dwarf_budget *budget)
{
	return (struct meter){ budget, budget->is_spent ? METER_STEP : 0 };
}

static inline bool meter_settle(struct meter *meter)
{
	bool is_paid = budget_pay(meter->budget, meter->owed);
	meter->owed = is_paid ? 0 : METER_STEP;
	return is_paid;
}

// False if the work has to stop.
static inline bool meter_add(struct meter *meter, uint64_t cost)
{
	meter->owed += cost;
	return likely(meter->owed < METER_STEP) || meter_settle(meter);
}

// Declares a meter that is settled when it goes out of scope.
#define METER(name, budget) CLEANUP(meter_settle) struct meter name = meter_start(budget)
