#include "analysis/diff/significance.h"

#include <math.h>

#include "analysis/diff/spread.h"

// With fewer, not even all on one side is as rare as FALSE_ALARM_RATE.
#define MIN_SAMPLES 8

// A cost as a Poisson count: `count` events of `grain` each.
struct poisson {
	double count, grain;
};

// Where weights vary, the heavy samples set the noise. A few light ones, as at the start of a
// recording by frequency, are no sign that a function was watched more closely than the rest.
static struct poisson as_poisson(const struct cost *cost, const struct cost *whole)
{
	double grain = (double)whole->weight / (double)whole->samples;
	if (cost->weight)
		grain = fmax(grain, cost->squares / (double)cost->weight);
	return (struct poisson){ (double)cost->weight / grain, grain };
}

static double deviance_term(double seen, double expected)
{
	return seen > 0 ? 2 * seen * log(seen / expected) : 0;
}

// The likelihood-ratio statistic, with the sign of the difference, against the true cost after
// being `ratio` times that before. Counts are moved half a sample towards what is expected, as they
// are whole numbers.
static double deviance(const struct cost costs[SIDES], const struct comparison *comparison,
		       double ratio)
{
	struct poisson before = as_poisson(&costs[BEFORE], &comparison->whole[BEFORE]);
	struct poisson after = as_poisson(&costs[AFTER], &comparison->whole[AFTER]);
	double all = before.count + after.count, odds = ratio * before.grain / after.grain;
	double expected_before = all / (1 + odds), expected_after = expected_before * odds;
	double excess = after.count - expected_after, half = copysign(0.5, excess);
	if (fabs(excess) <= 0.5)
		return 0;
	return copysign(deviance_term(before.count + half, expected_before) +
				deviance_term(after.count - half, expected_after),
			excess);
}

static double score_against(const struct change *change, const struct comparison *comparison,
			    double ratio)
{
	double statistic = deviance(change->costs, comparison, ratio);
	return copysign(sqrt(fabs(statistic)), statistic);
}

static double ratio_of_wholes(const struct comparison *comparison)
{
	return (double)comparison->whole[AFTER].weight / (double)comparison->whole[BEFORE].weight;
}

static double scaled_rise(const struct change *change, double scale)
{
	return (double)change->costs[AFTER].weight / scale - (double)change->costs[BEFORE].weight;
}

// Against the part and the rest of the program having changed by the same factor: the G-test of a
// two-by-two table.
static double score_against_rest(const struct change *change, const struct comparison *comparison)
{
	struct cost rest[SIDES];
	for (enum side side = 0; side < SIDES; side++) {
		const struct cost *whole = &comparison->whole[side], *part = &change->costs[side];
		rest[side] = (struct cost){ whole->weight - part->weight,
					    .squares = whole->squares - part->squares };
	}
	double ratio = ratio_of_wholes(comparison);
	double own = deviance(change->costs, comparison, ratio);
	double others = deviance(rest, comparison, ratio);
	return copysign(sqrt(fabs(own) + fabs(others)), scaled_rise(change, ratio));
}

bool change_is_testable(const struct change *change)
{
	return saturating_add(change->costs[BEFORE].samples, change->costs[AFTER].samples) >=
	       MIN_SAMPLES;
}

// A cost has to have changed, and by something other than the machine's speed: either it moved
// against the rest of the program, or it moved further than the machine can have.
double change_score(const struct change *change, const struct comparison *comparison)
{
	double against_rest = score_against_rest(change, comparison);
	if (comparison->is_of_shares)
		return against_rest;
	double plain = score_against(change, comparison, 1), sign = copysign(1, plain);
	double past_drift = score_against(change, comparison, pow(1 + comparison->drift, sign));
	return sign * fmax(0, fmin(sign * plain, fmax(sign * against_rest, sign * past_drift)));
}

void change_judge(struct change *change, const struct comparison *comparison, double critical)
{
	change->is_judged = true;
	if (comparison_is_of_runs(comparison)) {
		change->is_real = spread_judge(change, comparison, chance_of_score(critical)) &&
				  change_is_testable(change);
		return;
	}
	change->score = comparison->is_plain ? NAN : change_score(change, comparison);
	change->is_real = change_is_testable(change) && fabs(change->score) >= critical;
}

double chance_of_score(double score)
{
	return erfc(score / M_SQRT2);
}

// Bonferroni's correction, on both tails of the normal distribution.
static double corrected_score(double rate, size_t tests)
{
	double chance = rate / (double)MAX(tests, 1), low = 0, high = 16;
	while (high - low > 1e-6) {
		double middle = (low + high) / 2;
		*(chance_of_score(middle) > chance ? &low : &high) = middle;
	}
	return high;
}

double critical_score(size_t tests)
{
	return corrected_score(FALSE_ALARM_RATE, tests);
}

double comparison_critical_score(const struct comparison *comparison, size_t tests)
{
	return comparison_is_of_runs(comparison) ? corrected_score(FALSE_ALARM_RATE_OF_RUNS, tests)
						 : critical_score(tests);
}

double comparison_scale(const struct comparison *comparison)
{
	if (comparison->is_of_shares)
		return ratio_of_wholes(comparison);
	return comparison_is_of_runs(comparison)
		       ? (double)comparison->runs[AFTER] / (double)comparison->runs[BEFORE]
		       : 1;
}

double change_amount(const struct change *change, const struct comparison *comparison)
{
	return scaled_rise(change, comparison_scale(comparison));
}

static double percent_of_before(const struct change *change, double amount)
{
	uint64_t before = change->costs[BEFORE].weight;
	return before ? 100 * amount / (double)before : amount > 0 ? INFINITY : 0;
}

double change_percent(const struct change *change, const struct comparison *comparison)
{
	return percent_of_before(change, change_amount(change, comparison));
}

double change_noise(const struct change *change, const struct comparison *comparison,
		    double critical)
{
	if (comparison->is_plain || comparison_is_of_runs(comparison))
		return NAN;
	double variance = 0;
	for (enum side side = 0; side < SIDES; side++) {
		const struct cost *cost = &change->costs[side], *whole = &comparison->whole[side];
		struct poisson poisson = as_poisson(cost, whole);
		double grain = poisson.grain / (side == AFTER ? comparison_scale(comparison) : 1);
		// A share cannot vary in what it has in common with its whole.
		double common =
			comparison->is_of_shares ? (double)cost->weight / (double)whole->weight : 0;
		variance += poisson.count * grain * grain * (1 - common);
	}
	return percent_of_before(change, critical * sqrt(variance));
}
