// Judging a change by how its cost varies between runs. docs/diff.md explains the method.
#pragma once

#include "analysis/diff/significance.h"

// A side with fewer runs can show a change, but seldom, so it cannot show that there is none.
#define MIN_RUNS 3

static inline bool comparison_has_too_few_runs(const struct comparison *comparison)
{
	return comparison_is_of_runs(comparison) &&
	       MIN(comparison->runs[BEFORE], comparison->runs[AFTER]) < MIN_RUNS;
}

// Takes in what the part weighed in one run, and what all of that run did. The change has its
// costs, of all runs together, by then.
void change_add_run(struct change *change, const struct comparison *comparison, enum side side,
		    uint64_t weight, uint64_t whole);

// Sets the score to Welch's t, and says whether noise gets that far with less than that chance.
bool spread_judge(struct change *change, const struct comparison *comparison, double chance);

// In percent of the cost before. `high` may be infinite. Neither is a number if a side has one run.
struct interval {
	double low, high;
};

// Where the true change lies, with as much confidence as a score of `critical` stands for.
struct interval change_interval(const struct change *change, const struct comparison *comparison,
				double critical);
// The rise from the highest run before to the lowest run after, in percent.
double change_least_rise(const struct change *change, const struct comparison *comparison);
