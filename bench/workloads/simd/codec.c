// Encodes a short clip with the first of libavcodec's codecs that is named. If a second is named,
// the work is to decode the clip with that.
#include "driver.h"

#include <libavcodec/avcodec.h>

#define FRAMES 8
#define WIDTH 352
#define HEIGHT 288

static const AVCodec *encoder, *decoder;
static AVFrame *frames[FRAMES];
static AVPacket *packets[4 * FRAMES];
static int packet_count;

static AVCodecContext *open_codec(const AVCodec *codec)
{
	AVCodecContext *context = avcodec_alloc_context3(codec);
	AVDictionary *options = NULL;
	av_dict_parse_string(
		&options,
		"video_size=352x288,pixel_format=yuv420p,time_base=1/25,b=600k,threads=1,"
		"cpu-used=5,x265-params=log-level=none:pools=none:frame-threads=1",
		"=", ",", 0);
	check(avcodec_open2(context, codec, &options) == 0);
	av_dict_free(&options);
	return context;
}

static void encode(void)
{
	AVCodecContext *context = open_codec(encoder);
	packet_count = 0;
	for (int i = 0; i <= FRAMES; i++) {
		check(avcodec_send_frame(context, i < FRAMES ? frames[i] : NULL) == 0);
		while (avcodec_receive_packet(context, packets[packet_count]) == 0)
			packet_count++;
	}
	avcodec_free_context(&context);
}

static void decode(void)
{
	AVCodecContext *context = open_codec(decoder);
	for (int i = 0; i < 20 * packet_count; i++) {
		check(avcodec_send_packet(context, packets[i % packet_count]) == 0);
		while (avcodec_receive_frame(context, frames[0]) == 0)
			continue;
	}
	avcodec_free_context(&context);
}

void prepare(char **arguments)
{
	av_log_set_level(AV_LOG_FATAL);
	for (int i = 0; i < 4 * FRAMES; i++)
		packets[i] = av_packet_alloc();
	for (int i = 0; i < FRAMES; i++) {
		AVFrame *frame = frames[i] = av_frame_alloc();
		frame->width = WIDTH;
		frame->height = HEIGHT;
		frame->format = AV_PIX_FMT_YUV420P;
		frame->pts = i;
		check(av_frame_get_buffer(frame, 0) == 0);
		for (int plane = 0; plane < 3; plane++)
			draw(frame->data[plane], frame->linesize[plane], WIDTH >> !!plane,
			     HEIGHT >> !!plane, i);
	}
	check(encoder = avcodec_find_encoder_by_name(arguments[0]));
	if (!arguments[1])
		return;
	check(decoder = avcodec_find_decoder_by_name(arguments[1]));
	encode();
}

void work(void)
{
	if (decoder)
		decode();
	else
		encode();
}
