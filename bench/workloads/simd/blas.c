// For OpenBLAS and BLIS, through the Fortran interface that both have.
#include "driver.h"

#define SIDE 300

typedef void multiply(const char *, const char *, const int *, const int *, const int *,
		      const void *, const void *, const int *, const void *, const int *,
		      const void *, void *, const int *);
multiply sgemm_, dgemm_, cgemm_, zgemm_;

static const double a[2 * SIDE * SIDE], one[2] = { 1 };
static const float short_one[2] = { 1 };

void prepare(char **arguments)
{
}

void work(void)
{
	int n = SIDE;
	sgemm_("N", "T", &n, &n, &n, short_one, a, &n, a, &n, short_one, output, &n);
	dgemm_("N", "N", &n, &n, &n, one, a, &n, a, &n, one, output, &n);
	cgemm_("T", "N", &n, &n, &n, short_one, a, &n, a, &n, short_one, output, &n);
	zgemm_("N", "N", &n, &n, &n, one, a, &n, a, &n, one, output, &n);
}
