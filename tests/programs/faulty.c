// Commits the fault that its argument names, for a sanitizer to report.
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char *volatile block;
static volatile int number = INT_MAX;

int main(int argc, char **argv)
{
	const char *fault = argv[argc - 1];
	for (int i = 0; i < 100; i++) {
		block = malloc(1);
		if (strcmp(fault, "leak") != 0)
			free(block);
	}
	if (strcmp(fault, "heap") == 0)
		block[0] = 1; // NOLINT(clang-analyzer-unix.Malloc)
	if (strcmp(fault, "overflow") == 0)
		number = number + 1;
	return 0;
}
