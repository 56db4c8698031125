// Expanding gzip, zstd and xz a piece at a time. Members or frames may follow one another.
#pragma once

#include "base/cursor.h"

#define DECODER_MAGIC_SIZE 6

struct decoder;

bool decoder_recognises(struct bytes head);
// `head` must have been recognised. NULL if memory ran out.
struct decoder *decoder_new(struct bytes head);
// Accepts NULL.
void decoder_free(struct decoder *decoder);

enum decoder_status {
	DECODER_INSIDE,	 // The data must not end here.
	DECODER_BETWEEN, // All that went in was whole, and has come out.
	DECODER_DAMAGED,
	DECODER_WINDOW_TOO_LARGE, // It is over LIMIT_COMPRESSION_WINDOW.
	DECODER_NO_MEMORY,
};

// Steps over what it uses of `in`. `*size` is the room at `out` on the way in, and what was used
// of it on the way out, even where the data is damaged.
enum decoder_status decoder_run(struct decoder *decoder, struct bytes *in, uint8_t *out,
				size_t *size);
// This is "gzip" or the like.
const char *decoder_name(const struct decoder *decoder);
