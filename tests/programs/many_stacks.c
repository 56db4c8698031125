// Spins at the ends of ever new paths of calls. Each path is main, 24 times left or right, and then
// `even` or `odd`, by how many of them were left. usage: many_stacks MILLISECONDS
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline))

static volatile unsigned sink;

static KEPT void even(void)
{
	for (int i = 0; i < 5000; i++)
		sink += 2;
}

static KEPT void odd(void)
{
	for (int i = 0; i < 5000; i++)
		sink += 1;
}

static void left(unsigned path, int depth, int lefts);
static void right(unsigned path, int depth, int lefts);

static inline __attribute__((always_inline)) void go_on(unsigned path, int depth, int lefts)
{
	if (depth == 24)
		(lefts % 2 ? odd : even)();
	else
		(path >> depth & 1 ? left : right)(path, depth + 1, lefts);
	sink++;
}

static KEPT void left(unsigned path, int depth, int lefts)
{
	go_on(path, depth, lefts + 1);
}

static KEPT void right(unsigned path, int depth, int lefts)
{
	go_on(path, depth, lefts);
}

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;
	for (unsigned path = 1; clock() < milliseconds * (CLOCKS_PER_SEC / 1000);)
		for (int i = 0; i < 100; i++)
			go_on((path = path * 1664525 + 1013904223) >> 8, 0, 0);
}
