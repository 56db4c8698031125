// Sleeps 100 ms in short_naps(), 300 ms in long_nap(), and runs for 200 ms in busy(). It prints how
// many nanoseconds each really took.
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))

static volatile unsigned long sink;

static long long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

KEPT void short_naps(void)
{
	for (int i = 0; i < 20; i++)
		sink += usleep(5000);
}

KEPT void long_nap(void)
{
	sink += usleep(300000);
}

KEPT void busy(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (int i = 0; i < 100000; i++)
			sink += i;
}

static void timed(const char *name, void (*run)(void))
{
	long long start = now();
	run();
	fprintf(stderr, "%s %lld\n", name, now() - start);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !freopen(argv[1], "w", stderr))
		return 1;
	timed("short_naps", short_naps);
	timed("long_nap", long_nap);
	timed("busy", busy);
	return 0;
}
