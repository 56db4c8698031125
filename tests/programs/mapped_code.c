// Runs x86-64 code that only a perf map names, and prints its process's number first.
//
//	mapped_code reuse	runs `steady`, and then `first` and `second` at one address
//	mapped_code file PATH	runs `precompiled` from a file that is not ELF
//	mapped_code wait	runs code for ever, and leaves the map to someone else
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// It makes a frame, and counts its argument down.
static const char code[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

__attribute__((noinline)) static void run(char *at, const char *name, int milliseconds)
{
	char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
	FILE *map = name ? fopen(path, "a") : NULL;
	if (map) {
		fprintf(map, "%lx %zx %s\n", (unsigned long)at, sizeof code, name);
		fclose(map);
	}
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
		((void (*)(long))at)(1000000);
}

int main(int count, char **arguments)
{
	int fd = count > 2 ? open(arguments[2], O_RDWR) : -1;
	if (fd >= 0 && pwrite(fd, code, sizeof code, 4096) < 0)
		return 1;
	char *memory = fd >= 0 ? mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 4096)
			       : mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (fd < 0) {
		memcpy(memory, code, sizeof code);
		memcpy(memory + 64, code, sizeof code);
	}
	printf("%d %lx\n", (int)getpid(), (unsigned long)memory);
	fflush(stdout);
	if (fd >= 0) {
		run(memory, "precompiled", 100);
	} else if (strcmp(arguments[1], "reuse") == 0) {
		run(memory + 64, "steady", 100);
		run(memory, "first", 600); // The recorder has named it before `second` comes.
		run(memory, "second", 100);
	} else {
		run(memory, NULL, 600000);
	}
	return 0;
}
