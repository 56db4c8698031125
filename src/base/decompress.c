#include "base/decompress.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/limits.h"
#include "base/memory.h"

enum outcome {
	EXPANDED,
	NO_ROOM,
	DAMAGED,
};

// `*size` is the room at `out` on the way in, and what was used of it on the way out.
typedef enum outcome expander(struct bytes packed, uint8_t *out, size_t *size);

static enum outcome expand_deflate(typeof(libdeflate_zlib_decompress) *unwrap, struct bytes packed,
				   uint8_t *out, size_t *size)
{
	struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
	if (!decoder) {
		memory_note_failure();
		return DAMAGED;
	}
	enum libdeflate_result result = unwrap(decoder, packed.at, packed.size, out, *size, size);
	libdeflate_free_decompressor(decoder);
	if (result == LIBDEFLATE_INSUFFICIENT_SPACE)
		return NO_ROOM;
	return result == LIBDEFLATE_SUCCESS ? EXPANDED : DAMAGED;
}

static enum outcome expand_zlib(struct bytes packed, uint8_t *out, size_t *size)
{
	return expand_deflate(libdeflate_zlib_decompress, packed, out, size);
}

static enum outcome expand_gzip(struct bytes packed, uint8_t *out, size_t *size)
{
	return expand_deflate(libdeflate_gzip_decompress, packed, out, size);
}

size_t decompress_note_enomem(size_t zstd_result)
{
	if (ZSTD_getErrorCode(zstd_result) == ZSTD_error_memory_allocation)
		memory_note_failure();
	return zstd_result;
}

static enum outcome expand_zstd(struct bytes packed, uint8_t *out, size_t *size)
{
	*size = decompress_note_enomem(ZSTD_decompress(out, *size, packed.at, packed.size));
	if (ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall)
		return NO_ROOM;
	return ZSTD_isError(*size) ? DAMAGED : EXPANDED;
}

static enum outcome expand_xz(struct bytes packed, uint8_t *out, size_t *size)
{
	uint64_t memory_limit = 256 * MIB;
	size_t consumed = 0, room = *size;
	*size = 0;
	lzma_ret result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &consumed,
						    packed.size, out, size, room);
	if (result == LZMA_BUF_ERROR)
		return NO_ROOM;
	if (result == LZMA_MEM_ERROR)
		memory_note_failure();
	return result == LZMA_OK ? EXPANDED : DAMAGED;
}

uint8_t *decompress_exactly(enum compression method, struct bytes packed, uint64_t size)
{
	// A claim beyond the method's best ratio is damage, and not worth an allocation.
	uint64_t best_ratio = method == COMPRESSION_ZLIB ? 1032 : 32768;
	if (size > LIMIT_DECOMPRESSED_SIZE || size / best_ratio > packed.size)
		return NULL;
	expander *expand = method == COMPRESSION_ZLIB ? expand_zlib : expand_zstd;
	uint8_t *out = memory_alloc(size);
	size_t used = size;
	if (out && expand(packed, out, &used) == EXPANDED && used == size)
		return out;
	free(out);
	return NULL;
}

static expander *expander_for(struct bytes packed)
{
	if (bytes_start_with(packed, "\x1f\x8b", 2))
		return expand_gzip;
	if (bytes_start_with(packed, "\x28\xb5\x2f\xfd", 4))
		return expand_zstd;
	return bytes_start_with(packed, "\3757zXZ", 5) ? expand_xz : NULL;
}

uint64_t decompress_allowance(uint64_t file_size)
{
	return LIMIT_EXPANSION_BASE + LIMIT_EXPANSION_RATIO * file_size;
}

uint8_t *decompress_file_within(struct bytes packed, uint64_t allowance, size_t *size,
				bool *is_too_large)
{
	expander *expand = expander_for(packed);
	size_t limit = MIN(allowance, LIMIT_DECOMPRESSED_SIZE);
	*is_too_large = false;
	if (!expand)
		return NULL;
	for (size_t room = MIN(packed.size * 8, limit);; room = MIN(room * 4, limit)) {
		uint8_t *out = memory_alloc(room);
		*size = room;
		enum outcome outcome = out ? expand(packed, out, size) : DAMAGED;
		if (outcome == EXPANDED)
			return out;
		free(out);
		*is_too_large = outcome == NO_ROOM && room == limit;
		if (outcome == DAMAGED || *is_too_large)
			return NULL;
	}
}
