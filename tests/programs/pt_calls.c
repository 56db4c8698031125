// Every way in which a C program moves between functions, for a trace to be followed through.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

static volatile int sink;
static jmp_buf escape;
static sigjmp_buf escape_from_signal;

KEPT static int leaf(int x)
{
	return sink += x;
}

KEPT static int fibonacci(int n)
{
	if (n < 2)
		return leaf(n) & 1;
	int sum = fibonacci(n - 1) + fibonacci(n - 2);
	sink = sum;
	return sum;
}

// Deeper than the CPU's stack of return addresses.
KEPT static void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	sink++;
}

KEPT static int tail_second(int x)
{
	return leaf(x + 2);
}

KEPT static int tail_first(int x)
{
	return tail_second(x + 1);
}

KEPT static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEPT static void sort(void)
{
	int values[60];
	for (int i = 0; i < 60; i++)
		values[i] = i * 37 % 61;
	qsort(values, 60, sizeof *values, compare);
	sink = values[0];
}

KEPT static void jump_out(int depth)
{
	if (!depth)
		longjmp(escape, 1);
	if (depth > 0)
		jump_out(depth - 1);
	sink++;
}

KEPT static void after_jump(void)
{
	sink = leaf(1);
}

KEPT static void jumper(void)
{
	if (!setjmp(escape))
		jump_out(3);
	after_jump();
	sink++;
}

KEPT static void handler(int number)
{
	sink = leaf(number);
	if (number == SIGUSR2)
		siglongjmp(escape_from_signal, 1);
}

KEPT static void signaller(void)
{
	signal(SIGUSR1, handler);
	signal(SIGUSR2, handler);
	kill(getpid(), SIGUSR1);
	if (!sigsetjmp(escape_from_signal, 1))
		kill(getpid(), SIGUSR2);
	after_jump();
	sink++;
}

KEPT static void ask_time(void)
{
	struct timespec resolution;
	sink = clock_getres(CLOCK_MONOTONIC, &resolution);
}

static int (*volatile chosen)(int) = tail_first;

int main(int count, char **words)
{
	(void)words;
	if (count > 1) // where the recording is to start
		__asm__ volatile("int3");
	sink = fibonacci(12);
	descend(100);
	for (int i = 0; i < 5; i++)
		sink = chosen(i);
	sort();
	jumper();
	signaller();
	ask_time();
	return 0;
}
