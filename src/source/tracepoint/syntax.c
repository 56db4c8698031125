// A recogniser for the part of C in which tracepoints say how they are printed. libtraceevent's own
// parser crashes on much that is outside it, so only what passes here is given to that.
#include <ctype.h>

#include "source/tracepoint/printer.h"

#define MAX_DEPTH 100

struct syntax {
	const struct tracepoint_format *format;
	const char *at;
	unsigned depth;
};

// What each helper takes: an expression, a field's name, a string, or any number of pairs.
static const struct {
	const char *name, *arguments;
} helpers[] = {
	{ "__print_flags", "esp" },
	{ "__print_symbolic", "ep" },
	{ "__print_hex", "ee" },
	{ "__print_hex_str", "ee" },
	{ "__print_array", "eee" },
	{ "__builtin_expect", "ee" },
	{ "__get_str", "f" },
	{ "__get_rel_str", "f" },
	{ "__get_bitmask", "f" },
	{ "__get_rel_bitmask", "f" },
	{ "__get_cpumask", "f" },
	{ "__get_rel_cpumask", "f" },
	{ "__get_dynamic_array", "f" },
	{ "__get_rel_dynamic_array", "f" },
	{ "__get_dynamic_array_len", "f" },
	{ "__get_rel_dynamic_array_len", "f" },
};

static void advance(struct syntax *s, size_t size)
{
	s->at += size;
	s->at += strspn(s->at, " \t\r\n");
}

static bool accept(struct syntax *s, const char *token)
{
	return starts_with(s->at, token) && (advance(s, strlen(token)), true);
}

static size_t word_size(const char *at)
{
	size_t size = 0;
	while (isascii(at[size]) && (isalnum(at[size]) || at[size] == '_'))
		size++;
	return size;
}

static bool accept_word(struct syntax *s, const char *word)
{
	return word_size(s->at) == strlen(word) && accept(s, word);
}

static bool accept_quoted(struct syntax *s, char quote)
{
	if (*s->at != quote)
		return false;
	size_t size = 1;
	for (; s->at[size] != quote; size++) {
		// The library takes the quote after an escaped backslash to be escaped too.
		size += s->at[size] == '\\' && s->at[size + 1] != '\\';
		if (!s->at[size])
			return false;
	}
	advance(s, size + 1);
	return true;
}

static bool accept_strings(struct syntax *s)
{
	if (!accept_quoted(s, '"'))
		return false;
	while (accept_quoted(s, '"'))
		continue;
	return true;
}

static bool accept_field(struct syntax *s)
{
	vec_for_each(field, &s->format->fields)
		if (accept_word(s, field->name))
			return true;
	return false;
}

static bool accept_expression(struct syntax *s);
static bool accept_operand(struct syntax *s);

static bool accept_pairs(struct syntax *s)
{
	do {
		if (!accept(s, "{"))
			return false;
		if (!accept(s, "}") && !(accept_expression(s) && accept(s, ",") &&
					 accept_expression(s) && accept(s, "}")))
			return false;
	} while (accept(s, ","));
	return true;
}

static bool accept_arguments(struct syntax *s, const char *kinds)
{
	for (const char *kind = kinds; *kind; kind++) {
		bool is_there =
			accept(s, kind == kinds ? "(" : ",") && (*kind == 'e' ? accept_expression(s)
								 : *kind == 'f' ? accept_field(s)
								 : *kind == 's' ? accept_strings(s)
										: accept_pairs(s));
		if (!is_there)
			return false;
	}
	return accept(s, ")");
}

// Words and stars, and the bracket that closes them.
static bool accept_type(struct syntax *s)
{
	if (!word_size(s->at) || isdigit(*s->at))
		return false;
	while (word_size(s->at))
		advance(s, word_size(s->at));
	accept(s, "*");
	return accept(s, ")");
}

static bool accept_bracketed(struct syntax *s)
{
	struct syntax cast = *s;
	// A minus after one word in brackets may be a subtraction.
	bool is_type = s->at[word_size(s->at)] == ' ';
	if (accept_type(&cast) && (word_size(cast.at) || *cast.at == '(' || *cast.at == '~' ||
				   (is_type && *cast.at == '-'))) {
		*s = cast;
		return accept_operand(s);
	}
	return accept_expression(s) && accept(s, ")");
}

static bool accept_primary(struct syntax *s)
{
	if (accept_word(s, "REC"))
		return accept(s, "->") && accept_field(s);
	if (accept_word(s, "sizeof"))
		return accept(s, "(") && accept_type(s);
	if (accept(s, "(REC)->"))
		return accept_field(s);
	if (accept(s, "("))
		return accept_bracketed(s);
	for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
		if (accept_word(s, helpers[i].name))
			return accept_arguments(s, helpers[i].arguments);
	if (word_size(s->at))
		return advance(s, word_size(s->at)), true;
	return accept_strings(s) || accept_quoted(s, '\'');
}

static bool accept_operand(struct syntax *s)
{
	if (++s->depth > MAX_DEPTH)
		return false;
	while (accept(s, "!") || accept(s, "~"))
		continue;
	accept(s, "-");
	bool is_there =
		accept_primary(s) && (!accept(s, "[") || (accept_expression(s) && accept(s, "]")));
	s->depth--;
	return is_there;
}

static bool accept_operator(struct syntax *s)
{
	static const char *const operators[] = { "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
						 "<",  ">",  "&",  "|",	 "^",  "+",  "-",  "*" };
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
		if (accept(s, operators[i]))
			return true;
	return false;
}

// The library works out constants as it parses, so a divisor must be one that cannot come to 0.
static bool accept_divisor(struct syntax *s)
{
	bool is_plain = (*s->at >= '1' && *s->at <= '9') || starts_with(s->at, "sizeof(") ||
			starts_with(s->at, "REC->");
	return is_plain && accept_primary(s) && strchr(",)]}:", *s->at);
}

static bool accept_expression(struct syntax *s)
{
	do {
		if (!accept_operand(s))
			return false;
	} while (accept_operator(s));
	if (accept(s, "/") || accept(s, "%"))
		return accept_divisor(s);
	if (!accept(s, "?"))
		return true;
	bool is_there = ++s->depth <= MAX_DEPTH && accept_expression(s) && accept(s, ":") &&
			accept_expression(s);
	s->depth--;
	return is_there;
}

// "unsigned long args[6]", "__data_loc char[] name"
static bool is_plain_declaration(const struct tracepoint_field *field)
{
	struct syntax s = { .at = field->declaration };
	bool is_array = false;
	while (word_size(s.at) && !isdigit(*s.at)) {
		advance(&s, word_size(s.at));
		while (accept(&s, "*"))
			continue;
		if (!is_array && accept(&s, "[")) {
			advance(&s, strcspn(s.at, "[]\"'"));
			if (!(is_array = accept(&s, "]")))
				return false;
		}
	}
	return !*s.at;
}

bool tracepoint_syntax_is_plain(const struct tracepoint_format *format)
{
	struct syntax s = { format, format->printing };
	vec_for_each(field, &format->fields)
		if (!is_plain_declaration(field))
			return false;
	if (!s.at || !accept_strings(&s))
		return false;
	while (accept(&s, ","))
		if (!accept_expression(&s))
			return false;
	return !*s.at;
}
