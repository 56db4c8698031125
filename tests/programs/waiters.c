// Threads that wait in known ways. The first argument names the scene. Where a scene measures its
// own waits, it prints "NAME NANOSECONDS" for each.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static sem_t posted;
static int there[2], back[2];
static volatile int is_done;

static long time_by(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

static long now(void)
{
	return time_by(CLOCK_MONOTONIC);
}

static void share_one_cpu(void)
{
	cpu_set_t one = { 0 };
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
}

#define DEADLOCK(held, wanted)       \
	pthread_mutex_lock(&held);   \
	pthread_barrier_wait(&both); \
	puts("ready");               \
	fflush(stdout);              \
	pthread_mutex_lock(&wanted); \
	exit(1)

APART void *take_first_then_second(void *unused)
{
	DEADLOCK(first, second);
}

APART void *take_second_then_first(void *unused)
{
	DEADLOCK(second, first);
}

APART void *spin(void *unused)
{
	while (!is_done)
		continue;
	return NULL;
}

APART int nap(long nanoseconds)
{
	return nanosleep(&(struct timespec){ 0, nanoseconds }, NULL) + 1;
}

APART int hand_over(void)
{
	return sem_post(&posted) + 1;
}

APART void *produce(void *unused)
{
	pthread_setname_np(pthread_self(), "producer");
	for (int i = 0; i < 4; i++)
		nap(50000000), hand_over();
	return NULL;
}

APART int consume(void)
{
	for (int i = 0; i < 4; i++)
		sem_wait(&posted);
	return 1;
}

// It answers a 1 more slowly than a 0.
APART void *serve(void *unused)
{
	for (char slow; read(there[0], &slow, 1) == 1; write(back[1], &slow, 1))
		for (long end = now() + (slow ? 30000 : 0); now() < end;)
			continue;
	return NULL;
}

static inline __attribute__((always_inline)) long ask(char slow)
{
	long start = now();
	write(there[1], &slow, 1);
	read(back[0], &slow, 1);
	return now() - start;
}

APART long ask_quick(void)
{
	return ask(0);
}

APART long ask_slow(void)
{
	return ask(1);
}

static void ping_pong(long nanoseconds)
{
	pthread_t server;
	long start = now(), used = time_by(CLOCK_THREAD_CPUTIME_ID), quick = 0, slow = 0,
	     rounds = 0;
	pipe(there), pipe(back);
	pthread_create(&server, NULL, serve, NULL);
	for (; now() < start + nanoseconds; rounds++)
		quick += ask_quick(), slow += ask_slow();
	close(there[1]);
	pthread_join(server, NULL);
	printf("run %ld\non_cpu %ld\nask_quick %ld\nask_slow %ld\nrounds %ld\npid %d\n",
	       now() - start, time_by(CLOCK_THREAD_CPUTIME_ID) - used, quick, slow, rounds,
	       getpid());
}

int main(int argc, char **argv)
{
	pthread_t threads[2];
	alarm(120);
	if (!strcmp(argv[1], "deadlock")) {
		pthread_barrier_init(&both, NULL, 2);
		pthread_create(threads, NULL, take_second_then_first, NULL);
		take_first_then_second(NULL);
	} else if (!strcmp(argv[1], "crowd")) {
		share_one_cpu();
		for (int i = 0; i < 2; i++)
			pthread_create(threads + i, NULL, spin, NULL);
		nap(200000000);
		is_done = 1;
		for (int i = 0; i < 2; i++)
			pthread_join(threads[i], NULL);
	} else if (!strcmp(argv[1], "queue")) {
		sem_init(&posted, 0, 0);
		pthread_create(threads, NULL, produce, NULL);
		consume();
		pthread_join(threads[0], NULL);
	} else {
		share_one_cpu();
		ping_pong(atol(argv[2]) * 1000000);
	}
	return 0;
}
