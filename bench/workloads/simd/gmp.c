#include "driver.h"

#include <gmp.h>

static mpz_t a, b, c;

void prepare(char **arguments)
{
	mpz_inits(a, b, c, NULL);
}

void work(void)
{
	for (size_t size = 16; size <= 1 << 14; size *= 2) {
		mpz_import(a, size, 1, 1, 0, 0, input);
		mpz_import(b, size, 1, 1, 0, 0, input + size);
		mpz_setbit(b, 0);
		mpz_mul(c, a, b);
		mpz_tdiv_q(c, c, a);
		mpz_gcd(c, a, b);
		mpz_get_str((char *)output, 10, a);
		if (size <= 256)
			mpz_powm(c, a, a, b);
	}
}
