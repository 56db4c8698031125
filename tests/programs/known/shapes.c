// Gets to the chain in the way that its argument names.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "chain.h"

#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

void last(void);
void aligned(int size);

static char other_stack[1 << 16];

static void handler(int number)
{
	outer();
	USE(number);
}

KEEP static void signalled(int flags)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof other_stack }, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

// Its return address lies past the end of its caller.
KEEP __attribute__((noreturn)) void last(void)
{
	outer();
	_exit(0);
}

KEEP void aligned(int size)
{
	char fixed[64] __attribute__((aligned(64))), *grown = __builtin_alloca(size);
	USE(fixed);
	USE(grown);
	last();
}

static void *thread(void *argument)
{
	outer();
	return argument;
}

KEEP static void threaded(void)
{
	pthread_t other;
	pthread_create(&other, NULL, thread, NULL);
	pthread_join(other, NULL);
}

KEEP static void in_coroutine(void)
{
#ifdef __GLIBC__
	ucontext_t back, context;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof other_stack };
	context.uc_link = &back;
	makecontext(&context, outer, 0);
	swapcontext(&back, &context);
#endif
}

// Two libraries have the same addresses in turn, in a child that forked without exec.
KEEP static void reloading(void)
{
#ifndef STATIC
	if (fork()) {
		wait(NULL);
		return;
	}
	for (int i = 0; i < 2; i++) {
		void *library = dlopen(i ? "./later.so" : "./first.so", RTLD_NOW);
		((void (*)(void))dlsym(library, "outer"))();
		dlclose(library);
	}
#endif
}

KEEP static void reading_clock(void)
{
	struct timespec now;
	while (clock() < CLOCKS_PER_SEC / 6)
		for (int i = 0; i < 100000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP static void calling_kernel(void)
{
	while (clock() < CLOCKS_PER_SEC / 6)
		for (int i = 0; i < 10000; i++)
			getppid();
}

#ifdef __x86_64__
static void *volatile *stub_slot;
static void *stub_target;

static void release_stub(int number)
{
	(void)number;
	*stub_slot = stub_target;
}

// The share of samples that land in a passing stub is up to the CPU. So its slot in the GOT points
// back at it, and it spins until a timer mends the slot.
static void trap_next_call_in_stub(void)
{
	char *stub;
	int distance;
	__asm__("lea abs@PLT(%%rip), %0" : "=r"(stub));
	char *jump = stub;
	while (memcmp(jump, "\xff\x25", 2) != 0) // jmp *distance(%rip)
		jump++;
	memcpy(&distance, jump + 2, sizeof distance);
	stub_slot = (void **)(jump + 6 + distance);
	stub_target = *stub_slot;
	*stub_slot = stub;
	signal(SIGVTALRM, release_stub);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 100000 }, NULL);
}
#else
static void trap_next_call_in_stub(void)
{
}
#endif

KEEP static void calling_stub(void)
{
	trap_next_call_in_stub();
	for (int i = 0; i < 100000000; i++)
		USE(abs(i));
}

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	if (strcmp(way, "signal") == 0)
		signalled(0);
	else if (strcmp(way, "siginfo") == 0)
		signalled(SA_SIGINFO);
	else if (strcmp(way, "onstack") == 0)
		signalled(SA_ONSTACK);
	else if (strcmp(way, "noreturn") == 0)
		aligned(argc * 100);
	else if (strcmp(way, "thread") == 0)
		threaded();
	else if (strcmp(way, "coroutine") == 0)
		in_coroutine();
	else if (strcmp(way, "dlclose") == 0)
		reloading();
	else if (strcmp(way, "vdso") == 0)
		reading_clock();
	else if (strcmp(way, "syscall") == 0)
		calling_kernel();
	else if (strcmp(way, "plt") == 0)
		calling_stub();
	else
		outer();
	return 0;
}
