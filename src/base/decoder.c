#include "base/decoder.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/limits.h"
#include "base/memory.h"

// zstd does not say what a failed call wrote, so no call is given room for more than one block.
#define MAX_STEP (128 * KIB)

struct method {
	const char *name;
	bool (*recognises)(struct bytes head);
	// Prepares for a member. False if memory ran out.
	bool (*start)(struct decoder *decoder);
	enum decoder_status (*run)(struct decoder *decoder, struct bytes *in, uint8_t *out,
				   size_t *size);
};

struct decoder {
	const struct method *method;
	bool is_inside;
	z_stream gzip;
	ZSTD_DStream *zstd;
	lzma_stream xz;
};

static bool is_gzip(struct bytes head)
{
	return bytes_start_with(head, "\x1f\x8b\x08", 3);
}

static bool start_gzip(struct decoder *decoder)
{
	z_stream *z = &decoder->gzip;
	return (z->state ? inflateReset(z) : inflateInit2(z, 16 + MAX_WBITS)) == Z_OK;
}

static enum decoder_status run_gzip(struct decoder *decoder, struct bytes *in, uint8_t *out,
				    size_t *size)
{
	z_stream *z = &decoder->gzip;
	z->next_in = in->at;
	z->avail_in = MIN(in->size, MAX_STEP);
	z->next_out = out;
	z->avail_out = *size;
	int result = inflate(z, Z_NO_FLUSH);
	*in = bytes_from(*in, z->next_in - in->at);
	*size -= z->avail_out;
	if (result == Z_OK || result == Z_BUF_ERROR)
		return DECODER_INSIDE;
	if (result == Z_MEM_ERROR)
		return DECODER_NO_MEMORY;
	return result == Z_STREAM_END ? DECODER_BETWEEN : DECODER_DAMAGED;
}

// pzstd starts with a frame that is to be skipped.
static bool is_zstd(struct bytes head)
{
	return bytes_start_with(head, "\x28\xb5\x2f\xfd", 4) ||
	       bytes_start_with(head, "\x50\x2a\x4d\x18", 4);
}

static bool start_zstd(struct decoder *decoder)
{
	if (!decoder->zstd && (decoder->zstd = ZSTD_createDStream()))
		ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax,
				       __builtin_ctzll(LIMIT_COMPRESSION_WINDOW));
	return decoder->zstd;
}

static enum decoder_status run_zstd(struct decoder *decoder, struct bytes *in, uint8_t *out,
				    size_t *size)
{
	ZSTD_inBuffer from = { in->at, in->size, 0 };
	ZSTD_outBuffer to = { out, *size, 0 };
	size_t result = ZSTD_decompressStream(decoder->zstd, &to, &from);
	*in = bytes_from(*in, from.pos);
	*size = to.pos;
	switch (ZSTD_getErrorCode(result)) {
	case ZSTD_error_no_error:
		return result ? DECODER_INSIDE : DECODER_BETWEEN;
	case ZSTD_error_memory_allocation:
		return DECODER_NO_MEMORY;
	case ZSTD_error_frameParameter_windowTooLarge:
		return DECODER_WINDOW_TOO_LARGE;
	default:
		return DECODER_DAMAGED;
	}
}

static bool is_xz(struct bytes head)
{
	return bytes_start_with(head, "\3757zXZ", 6);
}

static bool start_xz(struct decoder *decoder)
{
	return lzma_stream_decoder(&decoder->xz, LIMIT_COMPRESSION_WINDOW + MIB, 0) == LZMA_OK;
}

static enum decoder_status run_xz(struct decoder *decoder, struct bytes *in, uint8_t *out,
				  size_t *size)
{
	lzma_stream *z = &decoder->xz;
	z->next_in = in->at;
	z->avail_in = in->size;
	z->next_out = out;
	z->avail_out = *size;
	lzma_ret result = lzma_code(z, LZMA_RUN);
	*in = bytes_from(*in, in->size - z->avail_in);
	*size -= z->avail_out;
	switch (result) {
	case LZMA_OK:
	case LZMA_BUF_ERROR:
		return DECODER_INSIDE;
	case LZMA_STREAM_END:
		return DECODER_BETWEEN;
	case LZMA_MEM_ERROR:
		return DECODER_NO_MEMORY;
	case LZMA_MEMLIMIT_ERROR:
		return DECODER_WINDOW_TOO_LARGE;
	default:
		return DECODER_DAMAGED;
	}
}

static const struct method *method_of(struct bytes head)
{
	static const struct method methods[] = {
		{ "gzip", is_gzip, start_gzip, run_gzip },
		{ "zstd", is_zstd, start_zstd, run_zstd },
		{ "xz", is_xz, start_xz, run_xz },
	};
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (methods[i].recognises(head))
			return &methods[i];
	return NULL;
}

bool decoder_recognises(struct bytes head)
{
	return method_of(head);
}

struct decoder *decoder_new(struct bytes head)
{
	struct decoder *decoder = NEW(struct decoder);
	if (decoder)
		decoder->method = method_of(head);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	if (!decoder)
		return;
	inflateEnd(&decoder->gzip);
	ZSTD_freeDStream(decoder->zstd);
	lzma_end(&decoder->xz);
	free(decoder);
}

enum decoder_status decoder_run(struct decoder *decoder, struct bytes *in, uint8_t *out,
				size_t *size)
{
	size_t room = MIN(*size, MAX_STEP);
	*size = 0;
	if (!decoder->is_inside) {
		// Zeros may pad a member.
		while (in->size && !*in->at)
			*in = bytes_from(*in, 1);
		if (!in->size)
			return DECODER_BETWEEN;
		if (!decoder->method->start(decoder))
			return DECODER_NO_MEMORY;
	}
	*size = room;
	enum decoder_status status = decoder->method->run(decoder, in, out, size);
	decoder->is_inside = status == DECODER_INSIDE;
	return status;
}

const char *decoder_name(const struct decoder *decoder)
{
	return decoder->method->name;
}
