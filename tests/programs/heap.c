// Uses the heap in the way that its argument names.
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2;

KEEP static void family(void)
{
	void *block;
	last = malloc(1);
	last = calloc(2, 1);
	last = realloc(malloc(1000), 4);
	last = reallocarray(NULL, 4, 2);
	last = aligned_alloc(16, 16);
	last = memalign(64, 32);
	last = valloc(64);
	CHECK(posix_memalign(&block, 128, 128) == 0);
	free(last = strdup("freed"));
	last = malloc(256);
	errno = EDOM;
	free(last = malloc(0));
	CHECK(errno == EDOM);
}

KEEP static void failures(void)
{
	last = malloc(256);
	CHECK(!realloc(last, too_much) && errno == ENOMEM && !calloc(too_much, 4));
}

KEEP static void leak(size_t size)
{
	last = malloc(size);
}

KEEP static void churn(size_t size, int times)
{
	while (times--)
		free(last = malloc(size));
}

// Each thread frees what the others allocated.
static void *worker(void *unused)
{
	static void *_Atomic passed;
	pthread_setname_np(pthread_self(), "worker");
	for (int i = 0; i < 5000; i++)
		free(atomic_exchange(&passed, realloc(malloc(24), 100)));
	free(atomic_exchange(&passed, NULL));
	leak(1000);
	return unused;
}

static void threads(void)
{
	pthread_t all[4];
	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&all[i], NULL, worker, NULL) == 0);
	for (int i = 0; i < 4; i++)
		pthread_join(all[i], NULL);
}

KEEP static void processes(const char *self)
{
	leak(1);
	if (!fork()) {
		free(last); // The parent still has it.
		leak(2);
		_exit(0);
	}
	wait(NULL);
	if (!fork()) {
		leak(4); // It goes with the program.
		closefrom(0);
		execl(self, self, "leak", NULL);
	}
	wait(NULL);
}

KEEP static void small(void)
{
	for (int i = 0; i < 1000000; i++)
		free(last = malloc(40));
}

KEEP static void large(void)
{
	for (int i = 0; i < 4000; i++)
		free(last = malloc(10000));
}

KEEP static void peak(void)
{
	void *block = last = malloc(50000000);
	usleep(100000);
	free(block);
	usleep(100000);
	leak(7000000);
}

static void in_fiber(void)
{
	leak(16);
	last = NULL;
}

// Nothing can be read right above its stack.
static void fiber(void)
{
	enum {
		SIZE = 1 << 16
	};
	static ucontext_t outside, inside;
	char *stack = mmap(NULL, 2 * SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(mprotect(stack, SIZE, PROT_READ | PROT_WRITE) == 0 && getcontext(&inside) == 0);
	inside.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = SIZE };
	inside.uc_link = &outside;
	makecontext(&inside, in_fiber, 0);
	swapcontext(&outside, &inside);
}

// It writes more than the ring holds.
static void orphan(void)
{
	kill(getppid(), SIGKILL);
	churn(8, 300000);
	puts("done");
}

int main(int count, char **words)
{
	const char *what = count > 1 ? words[1] : "";
	if (!strcmp(what, "family"))
		family();
	else if (!strcmp(what, "failures"))
		failures();
	else if (!strcmp(what, "wait"))
		getchar();
	else if (!strcmp(what, "threads"))
		threads();
	else if (!strcmp(what, "processes"))
		processes(words[0]);
	else if (!strcmp(what, "leak"))
		leak(8);
	else if (!strcmp(what, "sizes"))
		small(), large();
	else if (!strcmp(what, "peak"))
		peak();
	else if (!strcmp(what, "fiber"))
		fiber();
	else if (!strcmp(what, "orphan"))
		orphan();
	else if (!strcmp(what, "plugin"))
		((void (*)(void))dlsym(dlopen(words[2], RTLD_NOW | RTLD_LOCAL), "operators"))();
	return 0;
}
