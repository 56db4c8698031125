// The significance test, against tables and against exact probabilities.
#include <math.h>

#include "analysis/diff/significance.h"
#include "analysis/diff/student.h"
#include "unit.h"

static struct cost counted(uint64_t samples, uint64_t period)
{
	return (struct cost){ samples * period, samples, (double)(samples * period * period) };
}

// Of a part that is all of the program, on a machine that does not drift.
static double plain_score(struct cost before, struct cost after)
{
	return change_score(&(struct change){ { before, after } },
			    &(struct comparison){ { before, after } });
}

static double binomial(unsigned all, unsigned some, double chance)
{
	return exp(lgamma(all + 1) - lgamma(some + 1) - lgamma(all - some + 1) +
		   some * log(chance) + (all - some) * log1p(-chance));
}

TEST(critical_scores_are_those_of_the_normal_table)
{
	assert_float_equal(critical_score(1), 2.5758, 1e-4);
	assert_float_equal(critical_score(10), 3.2905, 1e-4);
	assert_float_equal(critical_score(1000), 4.4172, 1e-4);
}

// With no change, the samples of both recordings fall to either as their rates say. So the chance
// of a false alarm can be summed exactly.
TEST(false_alarms_are_as_rare_as_promised)
{
	static const unsigned counts[] = { 8, 9, 12, 20, 50, 300, 5000 }, periods[] = { 1, 3, 10 };
	for (size_t i = 0; i < ARRAY_SIZE(counts) * ARRAY_SIZE(periods); i++) {
		unsigned all = counts[i / ARRAY_SIZE(periods)],
			 period = periods[i % ARRAY_SIZE(periods)];
		struct comparison comparison = { { counted(100000, period),
						   counted(100000 * (uint64_t)period, 1) } };
		double alarms = 0, critical = critical_score(1);
		for (unsigned before = 0; before <= all; before++) {
			struct change change = { { counted(before, period),
						   counted(all - before, 1) } };
			if (fabs(change_score(&change, &comparison)) >= critical)
				alarms += binomial(all, before, 1.0 / (1 + period));
		}
		assert_true(alarms <= FALSE_ALARM_RATE);
		assert_true(all < 5000 || alarms > 0.8 * FALSE_ALARM_RATE);
	}
}

TEST(large_counts_score_as_normal_ones)
{
	assert_float_equal(plain_score(counted(10000, 7), counted(10500, 7)), 500 / sqrt(20500),
			   0.01);
	assert_float_equal(plain_score(counted(10500, 7), counted(10000, 7)), -500 / sqrt(20500),
			   0.01);
}

TEST(extreme_costs_have_finite_scores)
{
	struct cost huge = { UINT64_MAX, 1, 0x1p128 }, many = { UINT64_MAX, UINT64_MAX, 0x1p64 };
	assert_true(isfinite(plain_score(huge, counted(1, 1))));
	assert_true(plain_score(counted(1, 1), many) > 100);
	assert_true(fabs(plain_score(many, many)) < 1);
}

// The chances are those of SciPy 1.10's `2 * t.sf(t, freedom)`.
static void student_agrees_with_scipy(void **state)
{
	(void)state;
	static const struct {
		double t, freedom, chance;
	} known[] = {
		{ 0.1, 1, 0.936548965139 },	  { 12.706, 1, 0.0500008023581 },
		{ 300, 1.3, 0.000417666449244 },  { 2, 2.5, 0.157391495758 },
		{ 4.1, 13.37, 0.00118505703919 }, { 1, 30, 0.325308615426 },
		{ 6, 200, 9.11512034881e-09 },	  { 3, 5000, 0.00271310902429 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		double t = known[i].t, freedom = known[i].freedom, chance = known[i].chance;
		assert_true(fabs(student_tails(-t, freedom) / chance - 1) < 1e-8);
		assert_true(fabs(student_critical(chance, freedom) / t - 1) < 1e-6);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(critical_scores_are_those_of_the_normal_table),
		cmocka_unit_test(false_alarms_are_as_rare_as_promised),
		cmocka_unit_test(large_counts_score_as_normal_ones),
		cmocka_unit_test(extreme_costs_have_finite_scores),
		cmocka_unit_test(student_agrees_with_scipy),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
