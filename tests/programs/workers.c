// Runs one thread in early() from the start, and one in late() once a line comes in. It prints a
// line when the first is running, and exits when the second has had its time.
// usage: workers [churn]     (with churn, short-lived threads start all the while)
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEPT static __attribute__((noinline, used))
#define LATE_NANOSECONDS 200000000
#define SLEEPERS 100

static volatile unsigned long sink;

static long long own_time(void)
{
	struct timespec time;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

KEPT void *early(void *unused)
{
	for (;;)
		for (int i = 0; i < 100000; i++)
			sink += i;
	return unused;
}

KEPT void *late(void *unused)
{
	while (own_time() < LATE_NANOSECONDS)
		for (int i = 0; i < 100000; i++)
			sink += i;
	return unused;
}

static void *nap(void *is_long)
{
	usleep(is_long ? 100000000 : 1);
	return NULL;
}

// Each of these starts the next, so whichever lives on was started while a recorder attached.
static void *relay(void *is_told)
{
	pthread_t next;
	if (*(volatile int *)is_told) {
		late(NULL);
		_exit(0);
	}
	usleep(200);
	pthread_detach(pthread_self());
	pthread_create(&next, NULL, relay, is_told);
	return NULL;
}

int main(int argc, char **argv)
{
	static volatile int is_told;
	pthread_t thread;
	(void)argv;
	pthread_create(&thread, NULL, early, NULL);
	for (int i = 0; argc > 1 && i < SLEEPERS; i++)
		pthread_create(&thread, NULL, nap, &thread);
	puts("ready");
	fflush(stdout);
	if (argc > 1)
		pthread_create(&thread, NULL, relay, (void *)&is_told);
	getchar();
	is_told = 1;
	if (argc == 1)
		pthread_create(&thread, NULL, late, NULL);
	return argc > 1 ? pause() : pthread_join(thread, NULL);
}
