// Preloaded into unspool, it answers each byte on the socket $METER with how much of the heap is in
// use, as a line.
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int meter;

static void *answer(void *unused)
{
	for (char byte; read(meter, &byte, 1) == 1;) {
		struct mallinfo2 heap = mallinfo2();
		dprintf(meter, "%zu\n", heap.uordblks + heap.hblkhd);
	}
	return unused;
}

__attribute__((constructor)) static void start(void)
{
	const char *number = getenv("METER");
	if (!number)
		return;
	meter = (int)strtol(number, NULL, 10);
	sigset_t all, before;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	pthread_create(&thread, NULL, answer, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
