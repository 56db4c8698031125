// Samples a driver, and learns each sample's true callers without unwinding. Every word on the
// stack that may be a return address is swapped for the address of a trap. The true ones are those
// that the program later returns through. For x86-64; bench/assembly.py reads what it writes.
#include "driver.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define SAMPLES 3000
#define PERIOD_NS 500000
#define MAX_WORDS 8000 // as many as a sample of perf's can hold
#define MAX_SUSPECTS 1024
#define MAX_TRAPS (1 << 22)
#define MAX_CODE_RANGES 512

struct trap {
	uint64_t *slot, address;
	bool was_returned_through;
};

struct sample {
	uint64_t registers[17], word_count, words[MAX_WORDS];
	size_t suspect_count;
	struct trap *suspects[MAX_SUSPECTS];
};

static struct sample samples[SAMPLES];
static struct trap traps[MAX_TRAPS];
static atomic_size_t sample_count, trap_count;
static uint64_t trap_area, main_stack_end;
static struct {
	uint64_t start, end;
} code[MAX_CODE_RANGES];
static size_t code_count;

uint8_t input[DATA_SIZE] __attribute__((aligned(64)));
uint8_t output[DATA_SIZE] __attribute__((aligned(64)));

static bool may_follow_call(uint64_t address)
{
	size_t i = 0;
	while (i < code_count && (address < code[i].start + 8 || address >= code[i].end))
		i++;
	if (i == code_count)
		return false;
	const uint8_t *after = (const uint8_t *)address;
	for (int size = 2; size <= 7; size++)
		if (after[-size] == 0xff && (after[1 - size] & 0x38) == 0x10)
			return true;
	return after[-5] == 0xe8;
}

static struct trap *trap_at(uint64_t address)
{
	return address - trap_area < trap_count ? &traps[address - trap_area] : NULL;
}

static void look_at(struct sample *sample, uint64_t *slot)
{
	// A stale trap can be partly overwritten, and then look like another.
	struct trap *trap = trap_at(*slot);
	if (trap && (trap->slot != slot || trap->was_returned_through))
		trap = NULL;
	uint64_t word = trap ? trap->address : *slot;
	if (sample->word_count < MAX_WORDS)
		sample->words[sample->word_count++] = word;
	if (!may_follow_call(word))
		return;
	if (!trap) {
		size_t index = trap_count++;
		check(index < MAX_TRAPS);
		trap = &traps[index];
		*trap = (struct trap){ slot, word };
		*slot = trap_area + index;
	}
	check(sample->suspect_count < MAX_SUSPECTS);
	sample->suspects[sample->suspect_count++] = trap;
}

static void take_sample(int number, siginfo_t *information, void *context)
{
	static const int perf_order[] = { REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
					  REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
					  REG_R11, REG_R12, REG_R13, REG_R14, REG_R15 };
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	if (trap_at(registers[REG_RIP]) || registers[REG_RSP] % 8)
		return;
	size_t index = sample_count++;
	if (index >= SAMPLES)
		return;
	for (int i = 0; i < 17; i++)
		samples[index].registers[i] = registers[perf_order[i]];
	// glibc puts a thread's descriptor just above its stack.
	uint64_t end = gettid() == getpid() ? main_stack_end : pthread_self();
	for (uint64_t slot = registers[REG_RSP]; slot < end; slot += 8)
		look_at(&samples[index], (uint64_t *)slot);
}

static void leave_trap(int number, siginfo_t *information, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	struct trap *trap = trap_at(registers[REG_RIP]);
	check(trap);
	registers[REG_RIP] = (greg_t)trap->address;
	if (trap->slot + 1 != (uint64_t *)registers[REG_RSP])
		return; // it was a pointer to a function
	trap->was_returned_through = true;
	*trap->slot = trap->address;
}

// Writes a line for each mapping of code.
static void find_code(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[4096];
	check(maps);
	while (fgets(line, sizeof line, maps) && code_count < MAX_CODE_RANGES) {
		if (!strstr(line, " r-xp "))
			continue;
		char *rest;
		code[code_count].start = strtoull(line, &rest, 16);
		code[code_count++].end = strtoull(rest + 1, NULL, 16);
		printf("%s", line);
	}
	printf("\n");
	fclose(maps);
}

// Each is its registers, its stack, and the slot and the value of each true return address. The
// last two lists come after their counts of words.
static void write_samples(void)
{
	for (const struct sample *sample = samples; sample < samples + SAMPLES; sample++) {
		uint64_t callers[1 + 2 * MAX_SUSPECTS] = { 0 };
		for (size_t i = 0; i < sample->suspect_count; i++) {
			const struct trap *trap = sample->suspects[i];
			if (!trap->was_returned_through)
				continue;
			callers[++callers[0]] = (uint64_t)trap->slot;
			callers[++callers[0]] = trap->address;
		}
		fwrite(sample, 8, 18 + sample->word_count, stdout);
		fwrite(callers, 8, 1 + callers[0], stdout);
	}
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART };
	sigfillset(&action.sa_mask);
	check(sigaction(number, &action, NULL) == 0);
}

int main(int count, char **arguments)
{
	struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof clock,
					 .config = PERF_COUNT_SW_TASK_CLOCK,
					 .sample_period = PERIOD_NS,
					 .exclude_kernel = 1,
					 .inherit = 1,
					 .inherit_thread = 1,
					 .remove_on_exec = 1,
					 .sigtrap = 1 };
	for (uint32_t i = 0, state = 1; i < DATA_SIZE; i++, state = state * 1664525 + 1013904223)
		input[i] = state >> 24;
	main_stack_end = (uint64_t)arguments;
	trap_area = (uint64_t)mmap(NULL, MAX_TRAPS, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	prepare(arguments + 1);
	find_code();
	handle(SIGTRAP, take_sample);
	handle(SIGSEGV, leave_trap);
	check(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0) >= 0);
	while (sample_count < SAMPLES)
		work();
	return atexit(write_samples); // so that main() too has returned
}
