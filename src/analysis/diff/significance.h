// Telling a real change in cost from noise. docs/diff.md explains the method.
#pragma once

#include "base/util.h"

// The chance that a comparison of like with like calls anything at all a real change.
#define FALSE_ALARM_RATE 0.01
// The same with several runs a side. Half of those are falls, so a gate fails 1 in 100.
#define FALSE_ALARM_RATE_OF_RUNS 0.02

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

struct cost {
	uint64_t weight, samples;
	double squares; // of the samples' weights: the variance that sampling gives `weight`
};

static inline void cost_add(struct cost *sum, const struct cost *more)
{
	sum->weight = saturating_add(sum->weight, more->weight);
	sum->samples = saturating_add(sum->samples, more->samples);
	sum->squares += more->squares;
}

// What is known of two recordings as a whole. Neither is empty.
struct comparison {
	struct cost whole[SIDES];
	bool is_of_shares;  // only a part's share of its whole has any meaning
	bool has_counts;    // Both sides know how many samples their weights are of.
	bool is_plain;	    // There are neither counts nor runs, so nothing is known of the noise.
	size_t runs[SIDES]; // Both are 0 unless each side is a set of runs.
	double drift;	    // how much the machine's speed may have differed: 0.1 is 10%
};

static inline bool comparison_is_of_runs(const struct comparison *comparison)
{
	return comparison->runs[BEFORE];
}

// What the weight after is divided by, to be like that before.
double comparison_scale(const struct comparison *comparison);

// How a cost varies between the runs of one side.
struct spread {
	double squares;		// of how far each run is from its part of the sum
	double lowest, highest; // what the sum would be if all runs were like that one
	size_t runs;
};

// The cost of one part of the program in both.
struct change {
	struct cost costs[SIDES]; // of all runs together
	struct spread spreads[SIDES];
	double score; // in standard deviations, and positive for a rise
	bool is_judged, is_real;
};

// Sets the score, and whether that makes the change real.
void change_judge(struct change *change, const struct comparison *comparison, double critical);
// Whether it has samples enough that its score could ever be high.
bool change_is_testable(const struct change *change);
double change_score(const struct change *change, const struct comparison *comparison);
// The score that makes a change real, when this many are tested at once.
double critical_score(size_t tests);
double comparison_critical_score(const struct comparison *comparison, size_t tests);
// The chance that normal noise gets at least so far from 0.
double chance_of_score(double score);

// In the weight of the first recording.
double change_amount(const struct change *change, const struct comparison *comparison);
// These two are in percent of the cost before, and infinite if there was none.
double change_percent(const struct change *change, const struct comparison *comparison);
// How large a change sampling alone can make, at a score of `critical`.
double change_noise(const struct change *change, const struct comparison *comparison,
		    double critical);
