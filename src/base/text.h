// A buffer that text, or any bytes, is added to. With a `sink` it drains there as it fills;
// without, it grows. Failure sticks, so a writer tests once, at the end. A zeroed one is empty.
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/memory.h"

struct text {
	char *at;
	size_t size, capacity;
	FILE *sink;
	int failure; // an errno value
	// Unless this is NULL, writing fails before the sink gets more bytes than it says.
	const _Atomic uint64_t *limit;
	uint64_t written;
	bool is_past_limit;
};

void text_add_slowly(struct text *text, const void *data, size_t size);

static inline void text_add(struct text *text, const void *data, size_t size)
{
	if (likely(size < text->capacity - text->size)) {
		memcpy(text->at + text->size, data, size);
		text->size += size;
	} else {
		text_add_slowly(text, data, size);
	}
}

static inline void text_add_char(struct text *text, char c)
{
	text_add(text, &c, 1);
}

static inline void text_add_string(struct text *text, const char *string)
{
	text_add(text, string, strlen(string));
}

// Makes room for so many more bytes. False if memory ran out.
bool text_reserve(struct text *text, size_t extra);
void text_add_repeated(struct text *text, char c, size_t count);
void text_add_decimal(struct text *text, uint64_t value);
// Lower case, with no prefix.
void text_add_hex(struct text *text, uint64_t value);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_format_list(struct text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

// Adds untrusted text so that it stays text on one line: each byte of a control character or of
// invalid UTF-8 becomes \xNN.
void text_add_printable(struct text *text, const char *string);
void text_add_printable_format(struct text *text, const char *format, va_list arguments)
	PRINTF_LIKE(2, 0);

// What the buffer holds, NUL-terminated; NULL after a failure.
const char *text_string(struct text *text);
// Writes what is left to the sink, and reports any failure so far.
struct unspool_error *text_flush(struct text *text) MUST_CHECK;
void text_free(struct text *text);

// Decodes one UTF-8 character of a NUL-terminated string. Its length in bytes, or 0 if invalid.
size_t utf8_decode(const char *string, uint32_t *character);
