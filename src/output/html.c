// The viewer: one page that holds its own script, style and data.
//
// The data is compressed and then written in base64. That makes the page small enough to attach to
// a bug report, and no name from a recording ever meets the HTML parser.
#include <libdeflate.h>

#include "output/assets.h"
#include "output/export.h"
#include "output/html_data.h"
#include "output/title.h"

#define COMPRESSION_LEVEL 3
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

static struct unspool_error *add_packed(struct text *out, const struct text *data)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
	TRY_ALLOC(compressor);
	size_t room = libdeflate_gzip_compress_bound(compressor, data->size);
	AUTO_FREE uint8_t *packed = memory_alloc(room);
	if (packed)
		add_base64(
			out, packed,
			libdeflate_gzip_compress(compressor, data->at, data->size, packed, room));
	libdeflate_free_compressor(compressor);
	TRY_ALLOC(packed);
	return NULL;
}

static struct unspool_error *write_html(const struct profile *profile,
					const struct unspool_export_opts *options, struct text *out)
{
	CLEANUP(text_free) struct text title = { 0 }, data = { 0 };
	TRY(html_write_data(profile, title_of_export(profile, options, &title), &data));
	TRY_ALLOC(!data.failure);
	text_add_string(out, page_before_data);
	TRY(add_packed(out, &data));
	text_add_string(out, page_after_data);
	return NULL;
}

const struct export_format html_export = {
	.name = "html",
	.endings = { ".html", ".htm" },
	.plan = { .keep = KEEP_THREADS | KEEP_TIMELINE, .wants_lines = true },
	.write = write_html,
};
