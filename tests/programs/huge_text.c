// Replaces its own code with an anonymous copy, as huge-page loaders do, and then runs chain.c's
// `outer` there: for a moment, or with a second argument until its input ends.
// The test sees to it that chain.c's code has a huge page to itself.
// usage: huge_text fixed|moved|small [stay]
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define HUGE_PAGE (2 << 20)

void outer(void);

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";
	size_t size = strcmp(how, "small") == 0 ? (size_t)getpagesize() : HUGE_PAGE;
	char *code = (char *)((uintptr_t)outer & -size);
	int flags = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = memcpy(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0), code, size);
	if (strcmp(how, "moved") == 0)
		mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code);
	else
		memcpy(mmap(code, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0), copy,
		       size);
	if (mprotect(code, size, PROT_READ | PROT_EXEC) != 0)
		return 1;
	printf("%d\n", (int)getpid());
	fflush(stdout);
	while (clock() < CLOCKS_PER_SEC / 10 ||
	       (argc > 2 && poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) == 0))
		outer();
	return 0;
}
