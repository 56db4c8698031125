#include "analysis/diff/spread.h"

#include <math.h>

#include "analysis/diff/student.h"

// A difference of less than this part of a cost may be only the rounding of its sums.
#define ROUNDING 1e-9

void change_add_run(struct change *change, const struct comparison *comparison, enum side side,
		    uint64_t weight, uint64_t whole)
{
	struct spread *spread = &change->spreads[side];
	double part = comparison->is_of_shares
			      ? (double)whole / (double)comparison->whole[side].weight
			      : 1 / (double)comparison->runs[side];
	double deviation = (double)weight - part * (double)change->costs[side].weight;
	spread->squares += deviation * deviation;
	spread->lowest = fmin(spread->runs++ ? spread->lowest : INFINITY, (double)weight / part);
	spread->highest = fmax(spread->highest, (double)weight / part);
}

// Both costs and their variances, in the weight of the first side.
struct estimates {
	double costs[SIDES], variances[SIDES];
	double freedom;
};

// Runs that have few samples may agree by luck, so each is taken to vary by at least one sample.
static double variance_of(const struct change *change, const struct comparison *comparison,
			  enum side side)
{
	const struct cost *whole = &comparison->whole[side];
	double runs = (double)comparison->runs[side];
	double grain = comparison->has_counts
			       ? whole->squares / (double)whole->weight
			       : ROUNDING * (double)MAX(change->costs[side].weight, 1);
	return fmax(change->spreads[side].squares * runs / (runs - 1), runs * grain * grain);
}

// The degrees of freedom are Welch and Satterthwaite's.
static struct estimates estimate(const struct change *change, const struct comparison *comparison)
{
	struct estimates result;
	double sum = 0, spread_of_sum = 0;
	for (enum side side = 0; side < SIDES; side++) {
		double scale = side == AFTER ? comparison_scale(comparison) : 1;
		double variance = variance_of(change, comparison, side) / (scale * scale);
		result.costs[side] = (double)change->costs[side].weight / scale;
		result.variances[side] = variance;
		sum += variance;
		spread_of_sum += variance * variance / (double)(comparison->runs[side] - 1);
	}
	result.freedom = sum * sum / spread_of_sum;
	return result;
}

static bool has_spread(const struct comparison *comparison)
{
	return comparison->runs[BEFORE] > 1 && comparison->runs[AFTER] > 1;
}

bool spread_judge(struct change *change, const struct comparison *comparison, double chance)
{
	change->score = NAN;
	if (!has_spread(comparison))
		return false;
	struct estimates both = estimate(change, comparison);
	change->score = (both.costs[AFTER] - both.costs[BEFORE]) /
			sqrt(both.variances[BEFORE] + both.variances[AFTER]);
	return student_tails(change->score, both.freedom) < chance;
}

// Fieller's interval has each ratio r for which "after - r * before" passes the test for 0. Unlike
// the interval of the difference, it allows for the noise in what a percentage is of.
struct interval change_interval(const struct change *change, const struct comparison *comparison,
				double critical)
{
	if (!has_spread(comparison) || !change->costs[BEFORE].weight)
		return (struct interval){ NAN, NAN };
	struct estimates both = estimate(change, comparison);
	double t = student_critical(chance_of_score(critical), both.freedom);
	double before = both.costs[BEFORE], after = both.costs[AFTER];
	double before_noise = t * t * both.variances[BEFORE],
	       after_noise = t * t * both.variances[AFTER];
	double sure_before = before * before - before_noise,
	       sure_after = after * after - after_noise;
	double far = before * after +
		     sqrt(fmax(0, after_noise * sure_before + before_noise * after * after));
	return (struct interval){ sure_after > 0 ? 100 * (sure_after / far - 1) : -100,
				  sure_before > 0 ? 100 * (far / sure_before - 1) : INFINITY };
}

double change_least_rise(const struct change *change, const struct comparison *comparison)
{
	double before = change->spreads[BEFORE].highest;
	double after = change->spreads[AFTER].lowest / comparison_scale(comparison);
	return before ? 100 * (after / before - 1) : after ? INFINITY : 0;
}
