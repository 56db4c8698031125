// Runs generated functions, `first` and under it `second`, and names them in a perf map. Each
// letter of the argument says what one does with the frame pointer.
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
	if (is_last) // mov $150000000, %ecx; dec %ecx; jnz
		PUT("\xb9\x80\xd1\xf0\x08\xff\xc9\x75\xfc");
	else // call *%rdi
		PUT("\xff\xd7");
	if (way == 'k' || way == 's') // add $32, %rsp; pop %rbp
		PUT("\x48\x83\xc4\x20\x5d");
	else if (way == 'i') // add $40, %rsp
		PUT("\x48\x83\xc4\x28");
	PUT("\xc3");
	return at;
}

KEEP static void enter(unsigned char *first, unsigned char *second)
{
	((void (*)(void *))first)(second);
	NO_TAIL_CALL();
}

static void (*volatile entry)(unsigned char *, unsigned char *) = enter;

int main(int count, char **words)
{
	unsigned char *first = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	unsigned char *second = put_function(first, words[count - 1][0], 0);
	unsigned char *end = put_function(second, words[count - 1][1], 1);
	char path[64];
	snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx %tx first\n", (unsigned long)first, second - first);
	fprintf(map, "%lx %tx second\n", (unsigned long)second, end - second);
	fclose(map);
	entry(first, second);
	return 0;
}
