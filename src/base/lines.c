#include "base/lines.h"

const uint8_t hex_digits_plus_one[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
	12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

static inline void skip_blanks(struct cursor *c)
{
	while (c->left && is_blank(*c->at))
		cursor_skip(c, 1);
}

struct lines lines_over(struct bytes text)
{
	size_t mark = bytes_start_with(text, "\xef\xbb\xbf", 3) ? 3 : 0;
	return (struct lines){ .rest = cursor_at(text, mark, false) };
}

// The length of the first line. The search goes in steps, so that a file whose lines end in CR
// alone is not scanned to its end for every line.
static size_t line_length(struct bytes text)
{
	for (size_t start = 0; start < text.size; start += 256) {
		size_t step = MIN(text.size - start, 256);
		const uint8_t *at = text.at + start, *feed = memchr(at, '\n', step);
		const uint8_t *carriage = memchr(at, '\r', feed ? (size_t)(feed - at) : step);
		if (carriage || feed)
			return (carriage ? carriage : feed) - text.at;
	}
	return text.size;
}

bool lines_next(struct lines *lines, struct cursor *line)
{
	struct cursor *rest = &lines->rest;
	while (rest->left) {
		*line = take_cursor(rest, line_length(cursor_rest(rest)));
		size_t ending = bytes_start_with(cursor_rest(rest), "\r\n", 2) ? 2 : 1;
		cursor_skip(rest, MIN(ending, rest->left));
		lines->number++;
		skip_blanks(line);
		while (line->left && is_blank(line->at[line->left - 1]))
			line->left--;
		if (line->left)
			return true;
	}
	return false;
}

// Steps over a field of `size` bytes.
static inline struct bytes take_field(struct cursor *line, size_t size)
{
	if (!size)
		cursor_fail(line);
	struct bytes field = take_bytes(line, size);
	skip_blanks(line);
	return field;
}

// Whether any of eight bytes is a space or below it.
static inline bool has_low_byte(const uint8_t *at)
{
	const uint64_t ones = UINT64_MAX / 0xff, word = *(const unaligned_u64 *)at;
	return (word - ones * (' ' + 1)) & ~word & ones * 0x80;
}

struct bytes take_word(struct cursor *line)
{
	size_t size = 0;
	while (line->left - size >= 8 && !has_low_byte(line->at + size))
		size += 8;
	while (size < line->left && !is_blank(line->at[size]))
		size++;
	return take_field(line, size);
}

static inline uint64_t take_number(struct cursor *line, unsigned base)
{
	uint64_t value = 0;
	size_t size = 0;
	bool overflow = false;
	for (unsigned digit; size < line->left && (digit = hex_digit(line->at[size])) < base;
	     size++) {
		overflow |= value > (UINT64_MAX - digit) / base;
		value = value * base + digit;
	}
	take_field(line, overflow ? 0 : size);
	return line->failed ? 0 : value;
}

uint64_t take_hex(struct cursor *line)
{
	if (line->left > 2 && line->at[0] == '0' && (line->at[1] | 0x20) == 'x')
		cursor_skip(line, 2);
	return take_number(line, 16);
}

uint64_t take_decimal(struct cursor *line)
{
	return take_number(line, 10);
}
