#include "analysis/diff/student.h"

#include <math.h>

#define MAX_TERMS 1000
#define PRECISION 1e-12

// lgamma() would write to a global variable.
static double log_gamma(double x)
{
	int sign;
	return lgamma_r(x, &sign);
}

// The regularized incomplete beta function, by the continued fraction of DLMF 8.17.22. That
// converges quickly only on one side of the mean, so the other side is mirrored. `rest` is 1 - x.
static double incomplete_beta(double x, double rest, double a, double b)
{
	if (x > (a + 1) / (a + b + 2))
		return 1 - incomplete_beta(rest, x, b, a);
	// These are the ratios of the successive numerators and denominators of its convergents.
	double numerators = 1, denominators = 0, fraction = 1;
	for (int term = 1; term < MAX_TERMS; term++) {
		double m = floor(term / 2.0),
		       part = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
		part *= x / ((a + term - 1) * (a + term));
		numerators = 1 + part / numerators;
		denominators = 1 / (1 + part * denominators);
		fraction *= numerators * denominators;
		if (fabs(numerators * denominators - 1) < PRECISION)
			break;
	}
	double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
	return exp(a * log(x) + b * log(rest) - log_beta) / (a * fraction);
}

double student_tails(double t, double freedom)
{
	double sum = freedom + t * t;
	return t ? incomplete_beta(freedom / sum, t * t / sum, freedom / 2, 0.5) : 1;
}

double student_critical(double chance, double freedom)
{
	double low = 0, high = 1;
	while (student_tails(high, freedom) > chance) {
		low = high;
		high *= 2;
	}
	while (high - low > 1e-7 * high) {
		double middle = (low + high) / 2;
		*(student_tails(middle, freedom) > chance ? &low : &high) = middle;
	}
	return high;
}
