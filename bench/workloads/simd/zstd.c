#include "driver.h"

#include <zstd.h>

#define SIZE (1 << 20)

static uint8_t packed[2 * SIZE];
static size_t packed_size;

void prepare(char **arguments)
{
	draw(output, 1024, 1024, 1024, 0);
	packed_size = ZSTD_compress(packed, sizeof packed, output, SIZE, 1);
}

void work(void)
{
	check(ZSTD_decompress(output, SIZE, packed, packed_size) == SIZE);
}
