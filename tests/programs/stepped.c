// Many kinds of prologue and epilogue, for a debugger to step through. See support/stepping.py.
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#define KEEP __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

// gdb cannot take the signatures off qemu's return addresses, so the frames that it reads have
// none.
#ifdef __aarch64__
#define UNSIGNED __attribute__((target("branch-protection=none")))
#else
#define UNSIGNED
#endif

void step_in_main(void);
void step_in_handler(void);
void step_in_thread(void);
void run_kernels(void); // in kernels.S

static volatile int seed = 3;
static volatile double real = 1.5;

KEEP static int frameless(int n)
{
	return n * seed;
}

KEEP static int tail_call(int n)
{
	return frameless(n + seed);
}

KEEP static int large_frame(int n)
{
	char buffer[1500];
	USE(buffer);
	return tail_call(n) + 1;
}

KEEP static int grown_frame(int n)
{
	char *buffer = __builtin_alloca(n * 16);
	USE(buffer);
	return large_frame(n) + 1;
}

KEEP static int saves_registers(int n)
{
	int a = seed, b = seed, c = seed, d = seed;
	double x = real, y = real;
	int result = grown_frame(n);
	return result * a + b * frameless(c) + d + (int)(x * real + y);
}

KEEP static int recursive(int n)
{
	if (n == 0)
		return seed;
	int result = recursive(n - 1);
	USE(&n);
	return result + saves_registers(n);
}

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEEP static void uses_library(void)
{
	int numbers[] = { seed, 2, 1 };
	qsort(numbers, 3, sizeof *numbers, compare);
	USE(numbers);
}

KEEP void step_in_main(void)
{
#ifdef WITH_KERNELS
	run_kernels();
#elif !defined(IN_FIBER)
	seed = recursive(2) % 2 + 2;
	uses_library();
#endif
	seed = 3;
}

KEEP void step_in_handler(void)
{
	seed = frameless(1);
}

KEEP void step_in_thread(void)
{
	seed = tail_call(1) % 2;
}

UNSIGNED static void handler(int number)
{
	step_in_handler();
	USE(&number);
}

UNSIGNED static void informed_handler(int number, siginfo_t *information, void *context)
{
	step_in_handler();
	USE(&number);
	USE(information);
	USE(context);
}

UNSIGNED static void *thread(void *argument)
{
	step_in_thread();
	return argument;
}

// With -DIN_FIBER, a fiber stands in for the thread.
__attribute__((unused)) static void run_in_fiber(void)
{
	static char stack[65536];
	static ucontext_t context;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	makecontext(&context, (void (*)(void))thread, 0);
	setcontext(&context);
}

UNSIGNED int main(void)
{
	pthread_t other;
	struct sigaction informed = { .sa_sigaction = informed_handler, .sa_flags = SA_SIGINFO };
	step_in_main();
	signal(SIGUSR1, handler);
	sigaction(SIGUSR2, &informed, NULL);
	raise(SIGUSR1);
	raise(SIGUSR2);
#ifdef IN_FIBER
	run_in_fiber();
#endif
	pthread_create(&other, NULL, thread, NULL);
	pthread_join(other, NULL);
	return 0;
}
