// Spends nearly all its time in main > outer > middle > leaf > step, of which the last is inlined.
// usage: chain [MILLISECONDS]
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline, used))

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void step(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

KEPT void leaf(void)
{
	step();
}

// The increments keep these from becoming tail calls.
KEPT void middle(void)
{
	leaf();
	sink++;
}

KEPT void outer(void)
{
	middle();
	sink++;
}

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		outer();
	return 0;
}
