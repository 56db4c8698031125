#include "encode/gzip.h"

#include <libdeflate.h>

struct unspool_error *add_gzipped(struct text *out, const struct text *data, int level)
{
	TRY_ALLOC(!data->failure);
	size_t room = libdeflate_gzip_compress_bound(NULL, data->size);
	AUTO_FREE void *packed = memory_alloc(room);
	struct libdeflate_compressor *compressor =
		packed ? libdeflate_alloc_compressor(level) : NULL;
	TRY_ALLOC(compressor);
	text_add(out, packed,
		 libdeflate_gzip_compress(compressor, data->at, data->size, packed, room));
	libdeflate_free_compressor(compressor);
	return NULL;
}
