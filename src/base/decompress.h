// Expanding compressed data that is all in memory.
#pragma once

#include "base/cursor.h"

enum compression {
	COMPRESSION_ZLIB,
	COMPRESSION_ZSTD,
};

// Expands to exactly `size` bytes, which the caller frees. NULL if the data is damaged, is of
// another size, or is over LIMIT_DECOMPRESSED_SIZE.
uint8_t *decompress_exactly(enum compression method, struct bytes packed, uint64_t size);

// How much may be expanded, in all, from a file of that size.
uint64_t decompress_allowance(uint64_t file_size);

// Expands a whole gzip, xz or zstd file, known by its first bytes. The caller frees the result.
// NULL if it is none of these, is damaged, or is over `allowance` or LIMIT_DECOMPRESSED_SIZE.
uint8_t *decompress_file_within(struct bytes packed, uint64_t allowance, size_t *size,
				bool *is_too_large);

// Takes what a zstd function returned, notes it if it is a failed allocation, and returns it.
size_t decompress_note_enomem(size_t zstd_result);
