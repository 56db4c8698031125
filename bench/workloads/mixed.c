// Does a fixed amount of work in three stages that wait for the CPU, and `lookup`, which waits for
// memory. -DRENDER=20 and -DLOOKUP=20 give those stages 20% more of it. With no argument it is a
// bad neighbour instead, which sweeps the caches in bursts until its parent ends.
// usage: mixed [ROUNDS]
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef RENDER
#define RENDER 0
#endif
#ifndef LOOKUP
#define LOOKUP 0
#endif

#define SLOTS (1 << 23)

unsigned table[SLOTS];

#define STAGE(name, steps, step)                                       \
	static __attribute__((noinline)) unsigned name(unsigned state) \
	{                                                              \
		for (long i = 0; i < (steps); i++)                     \
			state = (step);                                \
		return state;                                          \
	}

STAGE(parse, 80000, state + 4000000000u / (state | 3))
STAGE(render, 600L * (100 + RENDER), state + 4000000000u / (state | 5))
STAGE(checksum, 20000, state + 4000000000u / (state | 7))
STAGE(lookup, 12L * (100 + LOOKUP), state * 1664525 + table[state >> 9])

static void disturb(void)
{
	for (pid_t parent = getppid(); getppid() == parent; usleep(random() % 2000000))
		for (long sweeps = random() % 200; sweeps > 0; sweeps--)
			memset(table, (int)sweeps, sizeof table);
}

int main(int argc, char **argv)
{
	unsigned state = 1;
	memset(table, 1, sizeof table);
	if (argc < 2)
		disturb();
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--)
		state = checksum(lookup(render(parse(state))));
	return state == 0;
}
