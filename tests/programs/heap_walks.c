// Allocates from frames of many shapes, so often that the recorder has time to teach their steps.
// Each argument is a library, built from this file with FRAME_SIZE, to load in the last one's
// place.
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#define APART __attribute__((noinline, used))
#define ROUNDS 20000

void *volatile last;

#ifdef FRAME_SIZE

void in_library(void)
{
	char room[FRAME_SIZE];
	last = room;
	free(last = malloc(7));
}

#else

APART void leaf(size_t size)
{
	free(last = malloc(size));
}

// Its frame changes in size, and has stale return addresses where those of another size were.
APART void stretchy(int round)
{
	last = alloca(16 + round % 32 * 16);
	leaf(1);
}

APART void left(int round)
{
	stretchy(round);
}

APART void right(int round)
{
	stretchy(round / 2);
}

APART void descend(int depth)
{
	depth ? descend(depth - 1) : leaf(2);
}

APART void handler(int number)
{
	leaf(3);
}

APART void *work(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		left(round);
		right(round);
		descend(round % 4);
		if (round % 100 == 0)
			raise(SIGUSR1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	pthread_create(&thread, NULL, work, NULL);
	work(NULL);
	pthread_join(thread, NULL);
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*function)(void) = dlsym(library, "in_library");
		for (int round = 0; round < 5 * ROUNDS; round++)
			function();
		dlclose(library);
	}
	return 0;
}

#endif
