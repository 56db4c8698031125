// Text for people: colours, columns that fit, and numbers that are easy to read.
#pragma once

#include "base/decimal.h"
#include "base/text.h"
#include "model/input.h"

struct terminal {
	struct text *out;
	size_t columns; // 0 if lines may be any length
	bool has_color;
};

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_RED,
	STYLE_YELLOW,
	STYLE_GREEN,
	STYLE_CYAN,
};

// Holds until the next one. Does nothing without colour.
void terminal_style(const struct terminal *terminal, enum style style);

#define ELLIPSIS "\u2026" // It takes one column.

// The columns that at most `size` bytes of printable text take up.
size_t printable_width(const char *printable, size_t size);
// Goes over printable text until `*width` columns are used, and leaves there how many were.
const char *printable_advance(const char *at, size_t *width);
// The columns that untrusted text takes up once it is made printable.
size_t printed_width(const char *string);
// Adds untrusted text in at most `width` columns, or whole if that is 0. What goes is the middle.
// Returns the columns used.
size_t terminal_add_fitted(const struct terminal *terminal, const char *string, size_t width);
// The same, with spaces after it up to `width`.
void terminal_add_padded(const struct terminal *terminal, const char *string, size_t width);
// What is left of a line after `used` columns, but no less than `least`; 0 if there is no limit.
size_t terminal_room(const struct terminal *terminal, size_t used, size_t least);

#define PERCENT_WIDTH 7

// In PERCENT_WIDTH columns, and coloured by size if `is_highlighted`.
void terminal_add_percent(const struct terminal *terminal, double percent, bool is_highlighted);

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

struct number_text {
	char text[32];
};

struct phrase_text {
	char text[48];
};

// "1,234,567".
struct number_text count_text(uint64_t count);
// "1 sample", "1,234 samples". The noun is one of our own.
struct phrase_text counted_text(uint64_t count, const char *noun);
// "1.23 s", "45.6 MB", or a count.
struct number_text weight_text(uint64_t weight, enum weight_unit unit);
// The same, for a weight that may have a fraction.
struct number_text amount_text(struct decimal amount, enum weight_unit unit);
// The line that ends a table; nothing if no rows were left out.
void add_rows_left_out(struct text *out, size_t count);
// As JSON says it: "count", "nanoseconds" or "bytes".
const char *unit_name(enum weight_unit unit);
