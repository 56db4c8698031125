// Reading the text files that users bring, through the checked cursor. Line endings of any kind, a
// byte order mark, blank lines, and blanks around a line make no difference.
#pragma once

#include "base/cursor.h"

struct lines {
	struct cursor rest;
	size_t number; // of the line last returned, from 1
};

struct lines lines_over(struct bytes text);
// The next line that is not blank, trimmed; false at the end.
bool lines_next(struct lines *lines, struct cursor *line);

// Each of these fails the cursor if nothing of its kind is next, and steps over the blanks after.

// Up to the next blank.
struct bytes take_word(struct cursor *line);
// In either case, with or without 0x.
uint64_t take_hex(struct cursor *line);
uint64_t take_decimal(struct cursor *line);

static inline bool is_blank(uint8_t c)
{
	return c == ' ' || c == '\t';
}

// The value of a hexadecimal digit, or -1.
static inline int hex_digit(uint8_t c)
{
	if ((uint8_t)(c - '0') < 10)
		return c - '0';
	return (uint8_t)((c | 0x20) - 'a') < 6 ? (c | 0x20) - 'a' + 10 : -1;
}
