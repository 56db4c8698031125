// Telling a real change in cost from noise. docs/diff.md explains the method.
#pragma once

#include "base/util.h"

// The chance that a comparison of like with like calls anything at all a real change.
#define FALSE_ALARM_RATE 0.01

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
	bool is_of_shares; // only a part's share of its whole has any meaning
	bool is_plain;	   // A side has no counts of samples, so nothing is known of the noise.
	double drift;	   // how much the machine's speed may have differed: 0.1 is 10%
};

// The cost of one part of the program in both.
struct change {
	struct cost costs[SIDES];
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

// In the weight of the first recording.
double change_amount(const struct change *change, const struct comparison *comparison);
// These two are in percent of the cost before, and infinite if there was none.
double change_percent(const struct change *change, const struct comparison *comparison);
// How large a change sampling alone can make, at a score of `critical`.
double change_noise(const struct change *change, const struct comparison *comparison,
		    double critical);
