#include "base/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/lines.h"
#include "base/text.h"

// This leaves room below 63 bits for what rounding adds to a sum.
#define MAX_SUM 9e18L
// Up to this many zeros are spelled out before an exponent takes their place.
#define MAX_ZEROS 20

// Steps over digits, and gives how many there were.
static size_t take_digits(struct cursor *c, bool is_fraction, uint64_t *digits, int64_t *exponent)
{
	size_t count = 0;
	for (; c->left && (uint8_t)(*c->at - '0') <= 9; count++) {
		unsigned digit = take_u8(c) - '0';
		if (*digits > (UINT64_MAX - digit) / 10) {
			*exponent += !is_fraction;
		} else {
			*digits = *digits * 10 + digit;
			*exponent -= is_fraction;
		}
	}
	return count;
}

static int64_t take_exponent(struct cursor *c)
{
	if (!take_if_next(c, "e") && !take_if_next(c, "E"))
		return 0;
	bool is_negative = !take_if_next(c, "+") && take_if_next(c, "-");
	uint64_t size = take_decimal(c);
	size = MIN(size, INT32_MAX);
	return is_negative ? -(int64_t)size : (int64_t)size;
}

bool decimal_parse(struct bytes text, struct decimal *number)
{
	struct cursor c = cursor_over(text, false);
	uint64_t digits = 0;
	int64_t exponent = 0;
	size_t count = take_digits(&c, false, &digits, &exponent);
	if (take_if_next(&c, "."))
		count += take_digits(&c, true, &digits, &exponent);
	exponent += take_exponent(&c);
	while (digits && exponent < 0 && digits % 10 == 0)
		digits /= 10, exponent++;
	if (!count || c.left || c.failed || (digits && imaxabs(exponent) > MAX_DECIMAL_EXPONENT))
		return false;
	*number = (struct decimal){ digits, digits ? (int)exponent : 0 };
	return true;
}

uint64_t decimal_in_units(struct decimal number, int exponent)
{
	uint64_t value = number.digits;
	for (int shift = number.exponent - exponent; shift > 0 && value; shift--)
		if (__builtin_mul_overflow(value, 10, &value))
			return UINT64_MAX;
	for (int shift = exponent - number.exponent; shift > 0 && value; shift--)
		value = value / 10 + (shift == 1 && value % 10 >= 5);
	return value;
}

void decimal_scale_add(struct decimal_scale *scale, struct decimal number)
{
	scale->sum += number.exponent ? number.digits * powl(10, number.exponent) : number.digits;
	scale->finest_exponent = MIN(scale->finest_exponent, number.exponent);
}

int decimal_scale_exponent(const struct decimal_scale *scale)
{
	int exponent = scale->finest_exponent;
	while (scale->sum / powl(10, exponent) > MAX_SUM && exponent < MAX_DECIMAL_EXPONENT)
		exponent++;
	return exponent;
}

struct decimal_text decimal_text(struct decimal number)
{
	static const char zeros[MAX_ZEROS + 1] = "00000000000000000000";
	while (number.exponent < 0 && number.digits % 10 == 0)
		number.digits /= 10, number.exponent++;
	struct decimal_text result;
	char digits[24], *text = result.text;
	size_t room = sizeof result.text;
	int exponent = number.digits ? number.exponent : 0;
	int whole = snprintf(digits, sizeof digits, "%" PRIu64, number.digits) + exponent;
	if (exponent > MAX_ZEROS || whole < -MAX_ZEROS)
		snprintf(text, room, "%se%d", digits, exponent);
	else if (exponent >= 0)
		snprintf(text, room, "%s%.*s", digits, exponent, zeros);
	else if (whole > 0)
		snprintf(text, room, "%.*s.%s", whole, digits, digits + whole);
	else
		snprintf(text, room, "0.%.*s%s", -whole, zeros, digits);
	return result;
}

void text_add_exact(struct text *text, struct decimal number)
{
	if (likely(!number.exponent))
		text_add_decimal(text, number.digits);
	else
		text_add_string(text, decimal_text(number).text);
}
