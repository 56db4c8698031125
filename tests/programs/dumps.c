// Samples itself as perf would, and notes what libgcc's unwinder makes of each sample. Then it
// says "done", and stays until its standard input ends.
// usage: dumps COUNT FILE
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <execinfo.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
#define DUMP_SIZE 8192
#define MOST_FRAMES 64

struct sample {
	uint64_t registers[17];
	uint64_t frames[MOST_FRAMES]; // zero after the last
	char stack[DUMP_SIZE];
};

static struct sample *samples;
static volatile long taken, wanted;
static volatile unsigned long sink;
static const char *stack_top;

static void take_sample(int signal, siginfo_t *info, void *context)
{
	static const int order[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
				     REG_RBP, REG_RSP, REG_RIP, REG_R8,	 REG_R9,  REG_R10,
				     REG_R11, REG_R12, REG_R13, REG_R14, REG_R15 };
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	(void)signal, (void)info;
	if (taken == wanted)
		return;
	struct sample *sample = &samples[taken++];
	for (int i = 0; i < 17; i++)
		sample->registers[i] = registers[order[i]];
	const char *sp = (const char *)registers[REG_RSP];
	memcpy(sample->stack, sp, stack_top - sp < DUMP_SIZE ? stack_top - sp : DUMP_SIZE);
	void *frames[MOST_FRAMES];
	int count = backtrace(frames, MOST_FRAMES);
	for (int i = 2; i < count; i++) // after this handler and the signal's trampoline
		sample->frames[i - 2] = (uintptr_t)frames[i];
}

KEPT int compare(const void *a, const void *b)
{
	for (int i = 0; i < 20; i++)
		sink += i;
	return *(const int *)a - *(const int *)b;
}

KEPT void sort(void)
{
	int numbers[32];
	for (int i = 0; i < 32; i++)
		numbers[i] = (int)(sink + i * 7919UL) % 101;
	qsort(numbers, 32, sizeof *numbers, compare);
	sink += numbers[0];
}

KEPT void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		sort();
	sink++;
}

int main(int argc, char **argv)
{
	static char signal_stack[1 << 16];
	void *frame;
	if (argc != 3)
		return 2;
	stack_top = argv[0];
	wanted = strtol(argv[1], NULL, 10);
	samples = calloc(wanted, sizeof *samples);
	backtrace(&frame, 1); // loads libgcc, which a handler must not
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof signal_stack }, NULL);
	sigaction(SIGALRM,
		  &(struct sigaction){ .sa_sigaction = take_sample,
				       .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 300 }, { 0, 300 } }, NULL);
	while (taken < wanted)
		descend(7);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	FILE *out = fopen(argv[2], "w");
	if (!out || fwrite(samples, sizeof *samples, wanted, out) != (size_t)wanted || fclose(out))
		return 1;
	puts("done");
	fflush(stdout);
	return getchar() != EOF;
}
