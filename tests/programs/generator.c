// A small JIT for x86-64. It makes the functions `first` and then `second` at one address, runs
// each for as long, and tells of them in a jitdump. They keep no frame pointer, so only the rules
// in the dump lead to their callers.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
	LOAD = 0,
	RULES = 4
};

static const uint8_t code[16] = {
	0x48, 0x83, 0xec, 0x48, // sub $72, %rsp
	0xff, 0xcf,		// dec %edi
	0x75, 0xfc,		// jnz back to that
	0x48, 0x83, 0xc4, 0x48, // add $72, %rsp
	0xc3,			// ret
};

// clang-format off
static const uint8_t rules[] = {
	20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, // a CIE
	0x0c, 7, 8, 0x90, 1, 0, 0,		// the return address is on top of the stack
	20, 0, 0, 0, 28, 0, 0, 0,		// an FDE
	-48, -1, -1, -1, 16, 0, 0, 0, 0,	// for the 16 bytes before the CIE
	0x44, 0x0e, 80, 0x48, 0x0e, 8, 0,	// 72 more bytes from the sub to the add
	0, 0, 0, 0,
};
// clang-format on

static FILE *dump;

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void start_record(uint32_t type, uint32_t size, const uint64_t *fields, size_t count)
{
	fwrite((uint32_t[]){ type, 16 + 8 * count + size }, 4, 2, dump);
	fwrite((uint64_t[]){ now() }, 8, 1, dump);
	fwrite(fields, 8, count, dump);
}

__attribute__((noinline)) static void run(void *memory, const char *name)
{
	mprotect(memory, sizeof code, PROT_READ | PROT_WRITE);
	memcpy(memory, code, sizeof code);
	mprotect(memory, sizeof code, PROT_READ | PROT_EXEC);
	start_record(RULES, sizeof rules, (uint64_t[]){ sizeof rules, 0, 0 }, 3);
	fwrite(rules, sizeof rules, 1, dump);
	start_record(LOAD, strlen(name) + 1 + sizeof code,
		     (uint64_t[]){ 0, (uintptr_t)memory, (uintptr_t)memory, sizeof code, *name },
		     5);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof code, 1, dump);
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 4;)
		((void (*)(int))memory)(1000000);
}

__attribute__((noinline)) static int early(void *memory)
{
	run(memory, "first");
	return fflush(dump);
}

__attribute__((noinline)) static int late(void *memory)
{
	run(memory, "second");
	return fclose(dump);
}

int main(void)
{
	char path[64];
	snprintf(path, sizeof path, "jit-%d.dump", (int)getpid());
	if (!(dump = fopen(path, "w+")))
		return 1;
	fwrite((uint32_t[]){ 0x4a695444, 1, 40, 62, 0, getpid() }, 4, 6, dump);
	fwrite((uint64_t[]){ now(), 0 }, 8, 2, dump);
	void *marker = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	void *memory = mmap(NULL, sizeof code, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return marker == MAP_FAILED || early(memory) || late(memory);
}
