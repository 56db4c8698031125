#include "driver.h"

#include <libswscale/swscale.h>

static struct SwsContext *scalers[3];

void prepare(char **arguments)
{
	scalers[0] = sws_getContext(640, 480, AV_PIX_FMT_YUV420P, 1024, 768, AV_PIX_FMT_YUV420P,
				    SWS_BICUBIC, NULL, NULL, NULL);
	scalers[1] = sws_getContext(640, 480, AV_PIX_FMT_YUV420P, 640, 480, AV_PIX_FMT_BGRA,
				    SWS_BILINEAR, NULL, NULL, NULL);
	scalers[2] = sws_getContext(640, 480, AV_PIX_FMT_RGB24, 320, 240, AV_PIX_FMT_NV12,
				    SWS_LANCZOS | SWS_ACCURATE_RND, NULL, NULL, NULL);
}

void work(void)
{
	const uint8_t *from[4] = { input, input, input };
	uint8_t *to[4] = { output, output, output };
	const int strides[4] = { 4096, 4096, 4096 };
	for (int i = 0; i < 3; i++)
		check(sws_scale(scalers[i], from, strides, 0, 480, to, strides) > 0);
}
