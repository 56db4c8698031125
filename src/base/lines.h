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

static inline struct cursor cursor_over_string(const char *string)
{
	return cursor_over((struct bytes){ (const uint8_t *)string, strlen(string) }, false);
}

// Steps over `prefix` if it is next.
static inline bool take_if_next(struct cursor *line, const char *prefix)
{
	bool is_next = bytes_start_with(cursor_rest(line), prefix, strlen(prefix));
	cursor_skip(line, is_next ? strlen(prefix) : 0);
	return is_next;
}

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

extern const uint8_t hex_digits_plus_one[256];

// The value of a hexadecimal digit, or -1. A test for letters would be mispredicted all the time.
static inline int hex_digit(uint8_t c)
{
	return hex_digits_plus_one[c] - 1;
}
