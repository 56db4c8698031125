// Works at several depths of one stack, by way of `first` and then of `second`. Their frames have
// the same size, so below them nothing tells which was the caller. usage: depths LEVELS [both]
#include <stdlib.h>

#define KEEP static __attribute__((noinline, used))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

KEEP void work(void)
{
	for (int i = 0; i < 1000000; i++)
		USE(i);
}

KEEP void descend(int levels)
{
	char frame[1000];
	USE(frame);
	work();
	if (levels)
		descend(levels - 1);
	USE(frame);
}

KEEP void first(int levels)
{
	descend(levels);
	USE(1);
}

KEEP void second(int levels)
{
	descend(levels);
	USE(2);
}

int main(int argc, char **argv)
{
	int levels = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
	void (*volatile ways[])(int) = { first, argc > 2 ? second : first };
	for (int i = 0; i < 400 / levels; i++)
		ways[i % 2](levels);
	return 0;
}
