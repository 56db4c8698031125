#include "base/text.h"

#include <errno.h>

#define SINK_BUFFER_SIZE (128 * KIB)

static void write_out(struct text *text, const void *data, size_t size)
{
	text->written += size;
	if (!text->failure && text->limit && text->written > *text->limit) {
		text->failure = EFBIG;
		text->is_past_limit = true;
	}
	if (size && !text->failure && fwrite(data, 1, size, text->sink) != size)
		text->failure = errno ? errno : EIO;
	if (text->failure) // What is added from now on is not even copied.
		text->size = text->capacity = 0;
}

static void drain(struct text *text)
{
	write_out(text, text->at, text->size);
	text->size = 0;
}

// There is then room for a NUL too.
bool text_reserve(struct text *text, size_t extra)
{
	if (extra >= text->capacity - text->size && text->sink)
		drain(text);
	if (extra < text->capacity - text->size)
		return true;
	size_t least = text->sink ? SINK_BUFFER_SIZE : 64;
	size_t needed = saturating_add(text->size + 1, extra);
	size_t capacity = MAX(needed, MAX(text->capacity * 2, least));
	char *at = text->failure ? NULL : memory_resize(text->at, capacity, 1);
	if (!at) {
		text->failure = text->failure ? text->failure : ENOMEM;
		return false;
	}
	text->at = at;
	text->capacity = capacity;
	return true;
}

void text_add_slowly(struct text *text, const void *data, size_t size)
{
	if (text->sink && size >= SINK_BUFFER_SIZE) {
		drain(text);
		write_out(text, data, size);
	} else if (size && text_reserve(text, size)) {
		memcpy(text->at + text->size, data, size);
		text->size += size;
	}
}

void text_add_repeated(struct text *text, char c, size_t count)
{
	if (text_reserve(text, count)) {
		memset(text->at + text->size, c, count);
		text->size += count;
	}
}

static inline void add_number(struct text *text, uint64_t value, unsigned base)
{
	char digits[20];
	size_t first = sizeof digits;
	do {
		digits[--first] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	text_add(text, digits + first, sizeof digits - first);
}

void text_add_decimal(struct text *text, uint64_t value)
{
	add_number(text, value, 10);
}

void text_add_hex(struct text *text, uint64_t value)
{
	add_number(text, value, 16);
}

void text_format_list(struct text *text, const char *format, va_list arguments)
{
	for (size_t needed = 0; text_reserve(text, needed);) {
		size_t room = text->capacity - text->size;
		va_list copy;
		va_copy(copy, arguments);
		int length = vsnprintf(text->at + text->size, room, format, copy);
		va_end(copy);
		needed = MAX(length, 0);
		if (needed < room) {
			text->size += needed;
			return;
		}
	}
}

void text_format(struct text *text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	text_format_list(text, format, arguments);
	va_end(arguments);
}

size_t utf8_decode(const char *string, uint32_t *character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *at = (const uint8_t *)string;
	*character = at[0];
	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc0 || at[0] >= 0xf8)
		return 0;
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	uint32_t value = at[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (at[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*character = value;
	return length;
}

// C0 and C1 controls, and the characters that break lines or reorder the text around them.
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

void text_add_printable(struct text *text, const char *string)
{
	while (!text->failure) {
		const char *plain = string;
		while ((uint8_t)(*string - 0x20) < 0x5f)
			string++;
		text_add(text, plain, string - plain);
		if (!*string)
			return;
		uint32_t character;
		size_t length = utf8_decode(string, &character);
		if (length && !is_control(character)) {
			text_add(text, string, length);
			string += length;
		} else {
			text_add_string(text, (uint8_t)*string < 0x10 ? "\\x0" : "\\x");
			text_add_hex(text, (uint8_t)*string++);
		}
	}
}

void text_add_printable_format(struct text *text, const char *format, va_list arguments)
{
	CLEANUP(text_free) struct text raw = { 0 };
	text_format_list(&raw, format, arguments);
	const char *string = text_string(&raw);
	if (string)
		text_add_printable(text, string);
	else
		text->failure = ENOMEM;
}

const char *text_string(struct text *text)
{
	if (!text_reserve(text, 0) || text->failure)
		return NULL;
	text->at[text->size] = '\0';
	return text->at;
}

struct unspool_error *text_flush(struct text *text)
{
	if (text->sink) {
		drain(text);
		if (!text->failure && fflush(text->sink) != 0)
			text->failure = errno ? errno : EIO;
	}
	return text->failure ? error_system(text->failure, "cannot write the output") : NULL;
}

void text_free(struct text *text)
{
	free(text->at);
	*text = (struct text){ 0 };
}
