// Spins below a large stack. usage: large_stack main|thread|coroutine dense|sparse KIB
// A dense stack has frames of 1 KiB. A sparse one has frames of 64 KiB that are hardly touched.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

static int frame_kib, total_kib;

__attribute__((noinline)) static void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

__attribute__((noinline)) static int descend(int kib)
{
	volatile char *locals = __builtin_alloca(frame_kib * 1024 - 64);
	locals[0] = 1;
	if (kib > frame_kib)
		descend(kib - frame_kib);
	else
		spin();
	return locals[0];
}

__attribute__((noinline)) static void *top(void *unused)
{
	return descend(total_kib) ? unused : &total_kib;
}

static void coroutine(void)
{
	exit(top(NULL) != NULL);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	frame_kib = strcmp(argv[2], "sparse") == 0 ? 64 : 1;
	total_kib = atoi(argv[3]);
	if (strcmp(argv[1], "thread") == 0) {
		pthread_t thread;
		return pthread_create(&thread, NULL, top, NULL) || pthread_join(thread, NULL);
	}
	if (strcmp(argv[1], "coroutine") == 0) {
		ucontext_t context;
		getcontext(&context);
		context.uc_stack = (stack_t){ .ss_sp = malloc(1 << 18), .ss_size = 1 << 18 };
		makecontext(&context, coroutine, 0);
		setcontext(&context);
	}
	return top(NULL) != NULL;
}
