// Stands in for the kernel where perf events are not allowed. Linked into a program, it takes the
// registers and the stack at each tick of a timer, and writes them to $SAMPLES_TO in perf's pipe
// format. unspool then has the same unwinding and naming to do as for any recording.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PERIOD_NS 1000000
#define STACK_BYTES 16384
#define RECORD_ATTR 64

// The mask is the one that perf uses, by which a reader can tell the CPU.
#if defined(__x86_64__)
#define REGISTER_MASK 0xff0fff
enum {
	REGISTER_COUNT = 20,
	SP = 7,
	PC = 8
};

static void copy_registers(const mcontext_t *from, uint64_t *to)
{
	static const int order[REGISTER_COUNT] = {
		REG_RAX, REG_RBX, REG_RCX, REG_RDX,    REG_RSI,	   REG_RDI, REG_RBP,
		REG_RSP, REG_RIP, REG_EFL, REG_CSGSFS, REG_CSGSFS, REG_R8,  REG_R9,
		REG_R10, REG_R11, REG_R12, REG_R13,    REG_R14,	   REG_R15,
	};
	for (int i = 0; i < REGISTER_COUNT; i++)
		to[i] = from->gregs[order[i]];
}
#elif defined(__aarch64__)
#define REGISTER_MASK 0x1ffffffff
enum {
	REGISTER_COUNT = 33,
	SP = 31,
	PC = 32
};

static void copy_registers(const mcontext_t *from, uint64_t *to)
{
	memcpy(to, from->regs, sizeof from->regs);
	to[SP] = from->sp;
	to[PC] = from->pc;
}
#else
#error "the demo needs perf events on this CPU"
#endif

static int output;
static uint64_t stack_top;

static void put(uint32_t type, uint16_t misc, const void *body, size_t size)
{
	struct perf_event_header header = { type, misc, sizeof header + size };
	if (write(output, &header, sizeof header) < 0 || write(output, body, size) < 0)
		_exit(1);
}

static void put_sample(int number, siginfo_t *info, void *context)
{
	static struct {
		uint64_t ip;
		uint32_t pid, tid;
		uint64_t time, abi, registers[REGISTER_COUNT], size;
		char stack[STACK_BYTES];
		uint64_t used;
	} sample = { .abi = PERF_SAMPLE_REGS_ABI_64, .size = STACK_BYTES };
	(void)number;
	(void)info;
	copy_registers(&((ucontext_t *)context)->uc_mcontext, sample.registers);
	sample.ip = sample.registers[PC];
	sample.pid = sample.tid = getpid();
	sample.time += PERIOD_NS;
	sample.used = stack_top - sample.registers[SP];
	sample.used = sample.used < STACK_BYTES ? sample.used : STACK_BYTES;
	memcpy(sample.stack, (void *)sample.registers[SP], sample.used);
	put(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, &sample, sizeof sample);
}

static void put_maps(void)
{
	struct {
		uint32_t pid, tid;
		uint64_t start, size, offset;
		char path[1024];
	} map = { getpid(), getpid() };
	FILE *maps = fopen("/proc/self/maps", "r");
	for (char line[2048], mode[5]; maps && fgets(line, sizeof line, maps);) {
		uint64_t end;
		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %1023[^\n]",
			   &map.start, &end, mode, &map.offset, map.path) != 5)
			continue;
		map.size = end - map.start;
		if (strcmp(map.path, "[stack]") == 0)
			stack_top = end;
		if (mode[2] == 'x')
			put(PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, &map, sizeof map);
	}
	if (maps)
		fclose(maps);
}

static void put_header(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof attr,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD_NS,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = REGISTER_MASK,
		.sample_stack_user = STACK_BYTES,
	};
	struct {
		uint32_t pid, tid;
		char name[16];
	} comm = { getpid(), getpid() };
	snprintf(comm.name, sizeof comm.name, "%s", program_invocation_short_name);
	if (write(output, "PERFILE2\x10\0\0\0\0\0\0\0", 16) < 0) {
		perror("cannot write to $SAMPLES_TO");
		exit(1);
	}
	put(RECORD_ATTR, 0, &attr, sizeof attr);
	put(PERF_RECORD_COMM, 0, &comm, sizeof comm);
}

static __attribute__((constructor)) void start_sampling(void)
{
	const char *path = getenv("SAMPLES_TO");
	if (!path)
		return;
	output = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
	put_header();
	put_maps();
	timer_t timer;
	struct sigaction action = { .sa_sigaction = put_sample,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	struct itimerspec ticks = { { 0, PERIOD_NS }, { 0, PERIOD_NS } };
	sigaction(SIGALRM, &action, NULL);
	if (timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0)
		timer_settime(timer, 0, &ticks, NULL);
}
