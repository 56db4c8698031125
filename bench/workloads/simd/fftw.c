#include "driver.h"

#include <fftw3.h>

static fftw_plan plans[3];

void prepare(char **arguments)
{
	static const int sizes[] = { 1024, 3000, 65536 };
	fftw_complex *from = (fftw_complex *)output, *to = from + 65536;
	for (int i = 0; i < 3; i++)
		plans[i] = fftw_plan_dft_1d(sizes[i], from, to, FFTW_FORWARD, FFTW_ESTIMATE);
}

void work(void)
{
	for (int i = 0; i < 3; i++)
		fftw_execute(plans[i]);
}
