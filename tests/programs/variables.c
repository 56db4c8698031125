// Touches each page of three large variables once. PREFIX starts their names.
#include <stdlib.h>

#define PAGE 4096
#define JOIN(a, b) a##b
#define NAME(prefix, name) JOIN(prefix, name)

volatile char NAME(PREFIX, filled)[40 * PAGE] = { 1 };
static volatile char NAME(PREFIX, zeroed)[200 * PAGE];
volatile char NAME(PREFIX, last)[100 * PAGE];

static void touch(volatile char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		bytes[at] = 2;
}

__attribute__((constructor)) static void touch_all(void)
{
	touch(NAME(PREFIX, filled), sizeof NAME(PREFIX, filled));
	touch(NAME(PREFIX, zeroed), sizeof NAME(PREFIX, zeroed));
	touch(NAME(PREFIX, last), sizeof NAME(PREFIX, last));
	// Memory that may well lie just past them, and is no variable.
	for (int i = 0; i < 300; i++)
		touch(malloc(PAGE), 1); // NOLINT(clang-analyzer-unix.Malloc)
}

#ifdef WITH_MAIN
int main(void)
{
	return 0;
}
#endif
