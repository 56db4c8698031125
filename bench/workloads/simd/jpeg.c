#include "driver.h"

#include <turbojpeg.h>

#define SIDE 512

static tjhandle encoder, decoder;

void prepare(char **arguments)
{
	encoder = tjInitCompress();
	decoder = tjInitDecompress();
	draw(output, 3 * SIDE, 3 * SIDE, SIDE, 0);
}

void work(void)
{
	uint8_t *image = NULL;
	unsigned long size = 0;
	check(!tjCompress2(encoder, output, SIDE, 0, SIDE, TJPF_RGB, &image, &size, TJSAMP_420, 90,
			   0));
	check(!tjDecompress2(decoder, image, size, output + DATA_SIZE / 2, SIDE, 0, SIDE, TJPF_RGB,
			     0));
	tjFree(image);
}
