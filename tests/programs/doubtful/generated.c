// Runs up to four generated functions, each under the one before. Each letter of the first argument
// says what one does with the frame pointer. With no second argument, a perf map names them.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../known/chain.h"

#define PUT(code) (memcpy(at, code, sizeof code - 1), at += sizeof code - 1)

static unsigned char *put_function(unsigned char *at, char way, int is_last)
{
	if (way == 'k') // It keeps the chain: push %rbp; mov %rsp, %rbp; sub $32, %rsp.
		PUT("\x55\x48\x89\xe5\x48\x83\xec\x20");
	else if (way == 's') // It only saves it: push %rbp; sub $32, %rsp.
		PUT("\x55\x48\x83\xec\x20");
	else if (way == 'i') // It ignores it: sub $40, %rsp.
		PUT("\x48\x83\xec\x28");
	else if (way == 'p') // It stays in its prologue: push %rbp.
		PUT("\x55");
	unsigned char *after_call = at + 5;
	if (is_last) // mov $150000000, %ecx; dec %ecx; jnz
		PUT("\xb9\x80\xd1\xf0\x08\xff\xc9\x75\xfc");
	else // call
		PUT("\xe8\0\0\0\0");
	if (way == 'k' || way == 's') // add $32, %rsp; pop %rbp
		PUT("\x48\x83\xc4\x20\x5d");
	else if (way == 'i') // add $40, %rsp
		PUT("\x48\x83\xc4\x28");
	else if (way == 'p') // pop %rbp
		PUT("\x5d");
	PUT("\xc3");
	if (!is_last)
		after_call[-4] = at - after_call;
	return at;
}

KEEP static void enter(unsigned char *first)
{
	((void (*)(void))first)();
	NO_TAIL_CALL();
}

static void (*volatile entry)(unsigned char *) = enter;

int main(int count, char **words)
{
	unsigned char *first = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	static const char *const names[] = { "first", "second", "third", "fourth" };
	char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(count > 2 ? "/dev/null" : path, "w");
	unsigned char *start = first;
	for (const char *way = words[1]; *way; way++) {
		unsigned char *end = put_function(start, *way, !way[1]);
		fprintf(map, "%lx %tx %s\n", (unsigned long)start, end - start,
			names[way - words[1]]);
		start = end;
	}
	fclose(map);
	entry(first);
	return 0;
}
