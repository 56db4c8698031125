#include "encode/json.h"

#include <math.h>

#define PERCENT_DECIMALS 4

static bool is_plain(uint8_t c)
{
	return c >= 0x20 && c < 0x7f && c != '"' && c != '\\' && c != '<';
}

// "</" and "<!" mean something to an HTML parser even inside a script.
static size_t add_special(struct text *out, const char *at)
{
	uint32_t c;
	size_t length = utf8_decode(at, &c);
	if (!length)
		text_add_string(out, "\\ufffd");
	else if (c == '"' || c == '\\')
		text_format(out, "\\%c", *at);
	else if (c == '<' ? at[1] == '/' || at[1] == '!' : c < 0xa0 || (c >= 0x2028 && c <= 0x202e))
		text_format(out, "\\u%04x", c);
	else
		text_add(out, at, length);
	return MAX(length, 1);
}

static void add_quoted(struct text *out, const char *string)
{
	text_add_char(out, '"');
	while (*string && !out->failure) {
		const char *plain = string;
		while (is_plain(*string))
			string++;
		text_add(out, plain, string - plain);
		if (*string)
			string += add_special(out, string);
	}
	text_add_char(out, '"');
}

static void start_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		text_add_char(json->out, ',');
	json->needs_comma = true;
	if (key) {
		add_quoted(json->out, key);
		text_add_char(json->out, ':');
	}
}

static void add_bracket(struct json *json, char bracket, bool is_closing)
{
	text_add_char(json->out, bracket);
	json->needs_comma = is_closing;
}

void json_open_object(struct json *json, const char *key)
{
	start_value(json, key);
	add_bracket(json, '{', false);
}

void json_close_object(struct json *json)
{
	add_bracket(json, '}', true);
}

void json_open_array(struct json *json, const char *key)
{
	start_value(json, key);
	add_bracket(json, '[', false);
}

void json_close_array(struct json *json)
{
	add_bracket(json, ']', true);
}

void json_null(struct json *json, const char *key)
{
	start_value(json, key);
	text_add_string(json->out, "null");
}

void json_string(struct json *json, const char *key, const char *value)
{
	if (!value)
		return json_null(json, key);
	start_value(json, key);
	add_quoted(json->out, value);
}

void json_printable(struct json *json, const char *key, const char *value)
{
	CLEANUP(text_free) struct text printable = { 0 };
	text_add_printable(&printable, value ? value : "");
	json_string(json, key, text_string(&printable));
}

void json_address(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	text_add_string(json->out, "\"0x");
	text_add_hex(json->out, value);
	text_add_char(json->out, '"');
}

void json_build_id(struct json *json, const char *key, const struct build_id *id)
{
	json_string(json, key, id->size ? build_id_text(id).hex : NULL);
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	text_add_decimal(json->out, value);
}

void json_decimal(struct json *json, const char *key, struct decimal value)
{
	start_value(json, key);
	text_add_exact(json->out, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
	start_value(json, key);
	if (value < 0)
		text_add_char(json->out, '-');
	text_add_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

// Not by printf, whose decimal point follows the locale of the program that we are part of.
void json_real(struct json *json, const char *key, double value, unsigned decimals)
{
	if (!isfinite(value))
		return json_null(json, key);
	start_value(json, key);
	uint64_t scale = 1;
	for (; decimals && fabs(value) * (double)scale < 1e17; decimals--)
		scale *= 10;
	if (fabs(value) >= 1e18)
		return text_format(json->out, "%.0f", value);
	uint64_t scaled = (uint64_t)(fabs(value) * (double)scale + 0.5);
	if (value < 0 && scaled)
		text_add_char(json->out, '-');
	text_add_decimal(json->out, scaled / scale);
	uint64_t fraction = scaled % scale;
	if (fraction)
		text_add_char(json->out, '.');
	for (; fraction; fraction %= scale) {
		scale /= 10;
		text_add_char(json->out, (char)('0' + fraction / scale));
	}
}

void json_percent(struct json *json, const char *key, double percent)
{
	json_real(json, key, percent, PERCENT_DECIMALS);
}

void json_bool(struct json *json, const char *key, bool value)
{
	start_value(json, key);
	text_add_string(json->out, value ? "true" : "false");
}

void json_break_line(struct json *json)
{
	text_add_string(json->out, json->needs_comma ? ",\n" : "\n");
	json->needs_comma = false;
}
