// The data is compressed and then written in base64. That makes the page small enough to attach to
// a bug report, and no name from a recording ever meets the HTML parser.
#include "sink/export/html/page.h"

#include "encode/gzip.h"
#include "sink/export/assets.h"

#define GZIP_LEVEL 3
#define BYTES_PER_LINE 3072

static void add_base64(struct text *out, const uint8_t *data, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	for (size_t at = 0; at < size; at += 3) {
		size_t count = MIN(size - at, 3);
		uint32_t bits = 0;
		for (size_t i = 0; i < count; i++)
			bits |= (uint32_t)data[at + i] << (16 - 8 * i);
		char group[4] = { '=', '=', '=', '=' };
		for (size_t i = 0; i <= count; i++)
			group[i] = digits[bits >> (18 - 6 * i) & 63];
		if (at % BYTES_PER_LINE == 0)
			text_add_char(out, '\n');
		text_add(out, group, sizeof group);
	}
}

struct unspool_error *html_write_page(struct text *data, struct text *out)
{
	CLEANUP(text_free) struct text packed = { 0 };
	TRY(add_gzipped(&packed, data, GZIP_LEVEL));
	TRY_ALLOC(!packed.failure);
	text_add_string(out, page_before_data);
	add_base64(out, (const uint8_t *)packed.at, packed.size);
	text_add_string(out, page_after_data);
	return NULL;
}
