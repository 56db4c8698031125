// Decimal numbers that are kept exactly, as digits and a power of ten. Weights that come as text
// need this: in binary floating point 0.1 and 0.2 do not add up to 0.3.
#pragma once

#include "base/cursor.h"

// A power of ten beyond this is no measurement of anything.
#define MAX_DECIMAL_EXPONENT 400

struct decimal {
	uint64_t digits;
	int exponent;
};

// Reads all of `text` as a number of zero or more, such as 12, 0.5 or 1.5e+06. Digits that do not
// fit in 64 bits are dropped. False if the text is anything else.
bool decimal_parse(struct bytes text, struct decimal *number);

// The number in units of ten to the `exponent`, rounded to the nearest. It stops at UINT64_MAX.
uint64_t decimal_in_units(struct decimal number, int exponent);

// Finds the unit in which some numbers, and their sum, are integers of 63 bits. Where no unit does
// both, the sum fits and the smallest digits are lost. A zeroed one has seen no number.
struct decimal_scale {
	long double sum;
	int finest_exponent;
};

void decimal_scale_add(struct decimal_scale *scale, struct decimal number);
int decimal_scale_exponent(const struct decimal_scale *scale);

struct text;

struct decimal_text {
	char text[48];
};

// Spells the number as JSON would, with no digit lost.
struct decimal_text decimal_text(struct decimal number);
void text_add_exact(struct text *text, struct decimal number);
