#include "encode/terminal.h"

#include <inttypes.h>

// From here on, a fraction is of no interest to a reader.
#define MIN_ROUNDED UINT64_C(100000)

void terminal_style(const struct terminal *terminal, enum style style)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "\033[0m", [STYLE_BOLD] = "\033[1m",	[STYLE_DIM] = "\033[2m",
		[STYLE_RED] = "\033[31m",  [STYLE_YELLOW] = "\033[33m", [STYLE_GREEN] = "\033[32m",
		[STYLE_CYAN] = "\033[36m",
	};
	if (terminal->has_color)
		text_add_string(terminal->out, codes[style]);
}

// Close enough for names: East Asian scripts and emoji are wide, and accents take no room.
static size_t width_of_character(uint32_t c)
{
	if (c < 0x370)
		return c < 0x300;
	bool is_wide = (c >= 0x1100 && c < 0x1160) || (c >= 0x2e80 && c < 0xa4d0) ||
		       (c >= 0xac00 && c < 0xd7a4) || (c >= 0xf900 && c < 0xfb00) ||
		       (c >= 0xff00 && c < 0xff61) || c >= 0x1f300;
	return is_wide ? 2 : 1;
}

const char *printable_advance(const char *at, size_t *width)
{
	size_t used = 0;
	while (*at) {
		uint32_t c = (uint8_t)*at;
		size_t length = c < 0x80 ? 1 : utf8_decode(at, &c);
		if (used + width_of_character(c) > *width)
			break;
		used += width_of_character(c);
		at += MAX(length, 1);
	}
	*width = used;
	return at;
}

size_t printable_width(const char *printable, size_t size)
{
	size_t width = 0;
	for (size_t at = 0; at < size && printable[at];) {
		uint32_t c = (uint8_t)printable[at];
		at += c < 0x80 ? 1 : MAX(utf8_decode(printable + at, &c), 1);
		width += width_of_character(c);
	}
	return width;
}

static const char *made_printable(const char *string, struct text *scratch)
{
	text_add_printable(scratch, string);
	return text_string(scratch) ? scratch->at : "";
}

size_t printed_width(const char *string)
{
	CLEANUP(text_free) struct text scratch = { 0 };
	return printable_width(made_printable(string, &scratch), SIZE_MAX);
}

static size_t add_without_middle(struct text *out, const char *name, size_t full, size_t width)
{
	size_t room = width - 1;
	size_t head = room / 3, skipped = full - (room - head);
	text_add(out, name, printable_advance(name, &head) - name);
	text_add_string(out, ELLIPSIS);
	size_t wanted = skipped;
	const char *tail = printable_advance(name, &skipped);
	if (skipped < wanted) { // a wide character straddles the cut
		skipped = wanted + 1;
		tail = printable_advance(name, &skipped);
	}
	text_add_string(out, tail);
	return head + 1 + (full - skipped);
}

size_t terminal_add_fitted(const struct terminal *terminal, const char *string, size_t width)
{
	CLEANUP(text_free) struct text printable = { 0 };
	const char *name = made_printable(string, &printable);
	size_t full = printable_width(name, SIZE_MAX);
	if (width && full > width)
		return add_without_middle(terminal->out, name, full, width);
	text_add_string(terminal->out, name);
	return full;
}

void terminal_add_padded(const struct terminal *terminal, const char *string, size_t width)
{
	size_t used = terminal_add_fitted(terminal, string, terminal->columns ? width : 0);
	text_add_repeated(terminal->out, ' ', width - MIN(used, width));
}

size_t terminal_room(const struct terminal *terminal, size_t used, size_t least)
{
	if (!terminal->columns)
		return 0;
	return terminal->columns > used + least ? terminal->columns - used : least;
}

void terminal_add_percent(const struct terminal *terminal, double percent, bool is_highlighted)
{
	bool is_coloured = is_highlighted && percent >= 1;
	if (is_coloured)
		terminal_style(terminal, percent >= 10 ? STYLE_RED : STYLE_YELLOW);
	text_format(terminal->out, "%*.2f%%", PERCENT_WIDTH - 1, percent);
	if (is_coloured)
		terminal_style(terminal, STYLE_PLAIN);
}

struct number_text count_text(uint64_t count)
{
	struct number_text result = { 0 };
	char digits[24], *to = result.text;
	int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return result;
}

struct phrase_text counted_text(uint64_t count, const char *noun)
{
	struct phrase_text result;
	snprintf(result.text, sizeof result.text, "%s %s%s", count_text(count).text, noun,
		 count == 1 ? "" : "s");
	return result;
}

struct number_text weight_text(uint64_t weight, enum weight_unit unit)
{
	static const char *const times[] = { "ns", "us", "ms", "s" };
	static const char *const sizes[] = { "B", "kB", "MB", "GB" };
	if (unit == UNIT_COUNT)
		return count_text(weight);
	double value = (double)weight;
	size_t step = 0;
	for (; value >= 999.5 && step + 1 < ARRAY_SIZE(times); step++)
		value /= 1000;
	struct number_text result;
	int decimals = !step || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
	snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value,
		 (unit == UNIT_BYTES ? sizes : times)[step]);
	return result;
}

struct number_text amount_text(struct decimal amount, enum weight_unit unit)
{
	uint64_t whole = decimal_in_units(amount, 0);
	if (!amount.exponent || (whole >= MIN_ROUNDED && whole != UINT64_MAX))
		return weight_text(whole, unit);
	// Six digits are enough to read.
	while (amount.digits >= 10 * MIN_ROUNDED)
		amount = (struct decimal){ decimal_in_units(amount, amount.exponent + 1),
					   amount.exponent + 1 };
	struct number_text result;
	snprintf(result.text, sizeof result.text, "%.31s", decimal_text(amount).text);
	return result;
}

void add_rows_left_out(struct text *out, size_t count)
{
	if (count)
		text_format(out, "(%s more; see --limit)\n", count_text(count).text);
}

const char *unit_name(enum weight_unit unit)
{
	return unit == UNIT_NANOSECONDS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "count";
}
