#include "source/perf_script/place.h"

#include "base/limits.h"

bool script_is_number(struct bytes word, int base)
{
	for (size_t i = 0; i < word.size; i++)
		if ((unsigned)hex_digit(word.at[i]) >= (unsigned)base)
			return false;
	return word.size;
}

static void cut_to(struct bytes *text, size_t size)
{
	while (size && is_blank(text->at[size - 1]))
		size--;
	text->size = size;
}

// Cuts off `mark` and the digits after it, if the text ends so, and gives the digits.
static struct bytes cut_number(struct bytes *text, const char *mark, int base)
{
	size_t start = text->size;
	while (start && (unsigned)hex_digit(text->at[start - 1]) < (unsigned)base)
		start--;
	struct bytes digits = bytes_from(*text, start);
	if (!digits.size || !has_suffix(bytes_slice(*text, 0, start), mark))
		return (struct bytes){ 0 };
	text->size = start - strlen(mark);
	return digits;
}

static bool cut_inlined(struct bytes *text)
{
	bool is_inlined = has_suffix(*text, "(inlined)");
	if (is_inlined)
		cut_to(text, text->size - strlen("(inlined)"));
	return is_inlined;
}

static const uint8_t *matching_parenthesis(struct bytes text, const uint8_t *close)
{
	size_t depth = 0;
	for (size_t i = close - text.at + 1; i--;) {
		depth += text.at[i] == ')';
		if (text.at[i] == '(' && !--depth)
			return !i || is_blank(text.at[i - 1]) ? text.at + i : NULL;
	}
	return NULL;
}

// Symbols and paths can both have blanks and parentheses, and a path's need not be in pairs.
static const uint8_t *path_opening(struct bytes text, const uint8_t *close)
{
	const uint8_t *open = matching_parenthesis(text, close);
	if (open && (open[1] == '/' || open[1] == '['))
		return open;
	if (close + 1 != text.at + text.size)
		return NULL;
	const uint8_t *absolute = memmem(text.at, text.size, " (/", 3);
	if (absolute || !open)
		return absolute ? absolute + 1 : NULL;
	// A bare name is a file only if it cannot be the end of the symbol.
	struct bytes before = text;
	cut_to(&before, open - text.at);
	bool is_file = memchr(open, '.', close - open) && !memchr(open, ' ', close - open);
	return is_file || is_text(before, "[unknown]") || cut_number(&before, "+0x", 16).size
		       ? open
		       : NULL;
}

// Registers and the like may follow the path. They go with it.
static void cut_path(struct bytes *text, struct script_place *place)
{
	const uint8_t *close = text->size ? memrchr(text->at, ')', text->size) : NULL;
	const uint8_t *open = close ? path_opening(*text, close) : NULL;
	if (!open || open > close)
		return;
	place->has_path = true;
	place->path = (struct bytes){ open + 1, close - open - 1 };
	cut_number(&place->path, "+0x", 16);
	cut_to(text, open - text->at);
}

static struct bytes known(struct bytes name)
{
	name.size = is_text(name, "[unknown]") || is_text(name, "??")
			    ? 0
			    : MIN(name.size, LIMIT_NAME_LENGTH);
	return name;
}

bool script_parse_place(struct cursor text, struct script_place *place)
{
	*place = (struct script_place){ .address = take_hex(&text) };
	if (text.failed || (text.left && !is_blank(text.at[-1])))
		return false;
	struct bytes rest = cursor_rest(&text);
	place->is_inlined = cut_inlined(&rest);
	cut_path(&rest, place);
	place->has_offset = cut_number(&rest, "+0x", 16).size;
	place->symbol = known(rest);
	place->path = known(place->path);
	return true;
}

bool script_parse_source_line(struct cursor line, struct script_place *place)
{
	struct bytes text = cursor_rest(&line);
	place->is_inlined |= cut_inlined(&text);
	struct cursor digits = cursor_over(cut_number(&text, ":", 10), false);
	if (!digits.left)
		return has_suffix(text, "]");
	uint64_t number = take_decimal(&digits);
	place->source_file = known(text);
	place->source_line = place->source_file.size && number <= UINT32_MAX ? number : 0;
	return true;
}
