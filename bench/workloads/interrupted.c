// Reads the clock below some frames of half a KiB each. A jump in it is an interrupt.
// usage: interrupted MILLISECONDS FRAMES
// Prints the median jump in microseconds, and the CPU seconds that it used.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define BUCKET_NS 50
#define FIRST_BUCKET 20 // Reading the clock takes less than this.
#define BUCKETS 6000	// A longer jump is another task's turn.

static long jumps[BUCKETS];

static long nanoseconds(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((noinline)) static int spin_below(long frames, long milliseconds)
{
	volatile char room[496] = { 1 };
	if (frames > 1)
		return spin_below(frames - 1, milliseconds) + room[0];
	for (long last = nanoseconds(), end = last + milliseconds * 1000000; last < end;) {
		long time = nanoseconds(), bucket = (time - last) / BUCKET_NS;
		if (bucket >= FIRST_BUCKET && bucket < BUCKETS)
			jumps[bucket]++;
		last = time;
	}
	return room[0];
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	spin_below(strtol(argv[2], NULL, 10), strtol(argv[1], NULL, 10));
	long all = 0, median = 0;
	for (int i = 0; i < BUCKETS; i++)
		all += jumps[i];
	for (long below = 0; 2 * (below += jumps[median]) < all;)
		median++;
	printf("%f %f\n", (double)median * BUCKET_NS / 1e3, (double)clock() / CLOCKS_PER_SEC);
	return 0;
}
