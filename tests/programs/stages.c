// Does a fixed amount of work in four stages. -DSLOWER=20 gives `render` 20% more of it.
// usage: stages ROUNDS
#include <stdlib.h>

#ifndef SLOWER
#define SLOWER 0
#endif

// Each step waits for a division, so that its time does not depend on where the code lies.
#define STAGE(name, steps)                                             \
	static __attribute__((noinline)) unsigned name(unsigned state) \
	{                                                              \
		for (long i = 0; i < (steps); i++)                     \
			state = 4000000000u / (state | 3);             \
		return state;                                          \
	}

STAGE(parse, 80000)
STAGE(render, 600L * (100 + SLOWER))
STAGE(compress, 40000)
STAGE(checksum, 20000)

int main(int argc, char **argv)
{
	unsigned state = 1;
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1000; rounds > 0; rounds--)
		state = checksum(compress(render(parse(state))));
	return state == 0;
}
