// Has 3 MB on its heap for a moment, between two smaller humps, and leaks nothing.
#include <stdlib.h>
#include <unistd.h>

#define BLOCK_SIZE 1000
#define MOST_BLOCKS 3000

static void *blocks[MOST_BLOCKS];

static void hump(int count)
{
	for (int i = 0; i < count; i++)
		blocks[i] = malloc(BLOCK_SIZE);
	usleep(20000);
	for (int i = 0; i < count; i++)
		free(blocks[i]);
}

static void at_the_peak(void)
{
	hump(MOST_BLOCKS);
}

int main(void)
{
	hump(MOST_BLOCKS / 3);
	at_the_peak();
	hump(MOST_BLOCKS / 3);
}
