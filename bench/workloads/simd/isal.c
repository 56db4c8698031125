#include "driver.h"

#include <isa-l.h>

#define SIZE (1 << 18)

static uint8_t picture[SIZE], tables[32 * 4 * 3], level_buffer[ISAL_DEF_LVL3_DEFAULT];
static struct isal_zstream deflater;
static struct inflate_state inflater;

void prepare(char **arguments)
{
	draw(picture, 512, 512, 512, 0);
	ec_init_tables(4, 3, input, tables);
}

static void round_trip(int level)
{
	isal_deflate_stateless_init(&deflater);
	deflater.level = level;
	deflater.level_buf = level_buffer;
	deflater.level_buf_size = sizeof level_buffer;
	deflater.next_in = picture;
	deflater.avail_in = SIZE;
	deflater.next_out = output;
	deflater.avail_out = 2 * SIZE;
	check(isal_deflate_stateless(&deflater) == COMP_OK);
	isal_inflate_init(&inflater);
	inflater.next_in = output;
	inflater.avail_in = deflater.total_out;
	inflater.next_out = output + DATA_SIZE / 2;
	inflater.avail_out = SIZE;
	check(isal_inflate_stateless(&inflater) == ISAL_DECOMP_OK);
}

void work(void)
{
	uint8_t *data[] = { input, input, input, input }, *parity[] = { output, output, output };
	for (int level = 0; level <= 3; level++)
		round_trip(level);
	ec_encode_data(DATA_SIZE, 4, 3, tables, data, parity);
	crc32_gzip_refl(0, input, DATA_SIZE);
	crc32_iscsi(input, DATA_SIZE, 0);
}
