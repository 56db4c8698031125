// Without arguments, it runs each program that a line of its input names, and prints the pid. With
// one, it is such a program: it spins in a function whose name the test has changed, and then in
// generated code that its perf map calls "generated_" and the argument.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#ifndef FRAME
#define FRAME 200
#endif

__attribute__((noinline)) static void count_down(void)
{
	for (volatile int i = 100000; i; i--)
		continue;
}

static inline __attribute__((always_inline)) void repeat(void (*function)(void))
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 500; clock() < end;)
		function();
}

// Builds with another FRAME have other unwind rules at the same offsets.
__attribute__((noinline)) void work_00000(void)
{
	volatile char frame[FRAME];
	frame[0] = 0;
	repeat(count_down);
	frame[0]++;
}

static int run_generated_code(const char *name)
{
	char path[32];
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
	FILE *map = fopen(path, "w");
	if (code == MAP_FAILED || !map)
		return 1;
	memcpy(code, (void *)count_down, PAGE);
	__builtin___clear_cache(code, code + PAGE);
	fprintf(map, "%p %x generated_%s\n1 1 %020000d\n", code, PAGE, name, 0);
	fclose(map);
	repeat((void (*)(void))code);
	return 0;
}

int main(int count, char **words)
{
	if (count > 1) {
		work_00000();
		return run_generated_code(words[1]);
	}
	for (char path[4096]; scanf("%4095s", path) == 1;) {
		pid_t pid = fork();
		if (!pid)
			_exit(execl(path, path, strrchr(path, '_') + 1, NULL));
		int status;
		if (waitpid(pid, &status, 0) != pid || status)
			return 1;
		printf("%d\n", (int)pid);
		fflush(stdout);
	}
	return 0;
}
