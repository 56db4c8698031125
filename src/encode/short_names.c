#include "encode/short_names.h"

#define WORD_CHARACTERS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz"
#define MAX_TAG_LENGTH 20

static bool is_word_character(char c)
{
	return c && strchr(WORD_CHARACTERS, c);
}

// An operator's brackets pair with nothing. This is 0 if none starts here.
static size_t operator_length(const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", "<<", ">>=", ">>", "<=",
					     "<",   ">=",  ">",	 "->*", "->" };
	if (!starts_with(at, "operator"))
		return 0;
	size_t length = strlen("operator");
	length += at[length] == ' ';
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (starts_with(at + length, signs[i]))
			return length + strlen(signs[i]);
	return 0;
}

// NULL if it never closes.
static const char *closing_bracket(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		if (*at == '<')
			depth++;
		else if (*at == '>' && at[-1] != '-' && --depth == 0)
			return at;
	}
	return NULL;
}

// Java's "<init>" and Python's "<module>" are names themselves.
static bool is_bracketed_word(const char *name, const char *open, const char *close)
{
	return (open == name || !(is_word_character(open[-1]) || open[-1] == ' ')) &&
	       close > open + 1 && open + 1 + strspn(open + 1, WORD_CHARACTERS) == close;
}

// Of Rust's "<Type as Trait>", the type stays.
static void add_rust_type(struct text *out, const char *open, const char *close)
{
	const char *type = open + 1, *as = memmem(type, close - type, " as ", strlen(" as "));
	const char *end = as ? as : close, *arguments = memchr(type, '<', end - type);
	text_add(out, type, (arguments ? arguments : end) - type);
	text_add_string(out, arguments ? "<" ELLIPSIS ">" : "");
}

static void add_without_arguments(struct text *out, const char *name)
{
	const char *at = name;
	while (*at) {
		if (*at != '<') {
			size_t length = MAX(operator_length(at), 1);
			text_add(out, at, length);
			at += length;
			continue;
		}
		const char *close = closing_bracket(at);
		if (!close)
			break;
		if (is_bracketed_word(name, at, close) || close - at <= 2)
			text_add(out, at, close + 1 - at);
		else if (at == name && starts_with(close, ">::"))
			add_rust_type(out, at, close);
		else
			text_add_string(out, "<" ELLIPSIS ">");
		at = close + 1;
	}
	text_add_string(out, at);
}

// What follows the first scope, or NULL. What is in parentheses, such as a parameter's type, has
// none. Dots part scopes in Java, Python and Go, but not in a file's name or before a number.
static const char *after_scope(const char *name, bool has_dotted_scopes)
{
	size_t depth = 0;
	for (const char *at = name; *at; at++) {
		depth += *at == '(' || *at == '[';
		depth -= depth && (*at == ')' || *at == ']');
		if (depth || at == name)
			continue;
		has_dotted_scopes &= *at != ' ';
		if (starts_with(at, "::"))
			return at + 2;
		if (has_dotted_scopes && *at == '.' && !strchr("0123456789", at[1]))
			return at + 1;
	}
	return NULL;
}

// `name` is printable.
static size_t add_fitted(struct text *out, const char *name, size_t width)
{
	size_t left = printable_width(name, SIZE_MAX), dots = 0;
	bool has_dotted_scopes = !strstr(name, "::");
	for (const char *rest; dots + left > width && (rest = after_scope(name, has_dotted_scopes));
	     name = rest) {
		left -= printable_width(name, rest - name);
		dots = 1;
	}
	if (dots + left <= width) {
		text_add_string(out, dots ? ELLIPSIS : "");
		text_add_string(out, name);
		return dots + left;
	}
	size_t used = left <= width ? width : width - 1;
	text_add(out, name, printable_advance(name, &used) - name);
	text_add_string(out, left <= width ? "" : ELLIPSIS);
	return used + (left > width);
}

size_t add_short_name(struct text *out, const char *name, size_t width)
{
	CLEANUP(text_free) struct text printable = { 0 }, shortened = { 0 };
	size_t full = printed_width(name);
	if (!width || full <= width) {
		text_add_printable(out, name);
		return full;
	}
	text_add_printable(&printable, name);
	add_without_arguments(&shortened, text_string(&printable) ? printable.at : "");
	return add_fitted(out, text_string(&shortened) ? shortened.at : "", width);
}

// The first word of `name` that is not in the same place in `other`; `*length` is 0 if there is
// none.
static const char *differing_word(const char *name, const char *other, size_t *length)
{
	const char *at = name;
	while (*at && *at == other[at - name])
		at++;
	bool is_within_word = is_word_character(*at) || is_word_character(other[at - name]);
	while (is_within_word && at > name && is_word_character(at[-1]))
		at--;
	at += strcspn(at, WORD_CHARACTERS);
	*length = strspn(at, WORD_CHARACTERS);
	return at;
}

// Claims the text for the name. Gives the one that has it already, or NULL if that is this one.
static const char *claim(struct shown_names *shown, struct text *text, const char *whole)
{
	if (!text_string(text) || !vec_reserve(&shown->owners, 1))
		return NULL;
	uint32_t number = strings_add(&shown->texts, text->at);
	if (number == shown->owners.count)
		shown->owners.at[shown->owners.count++] = whole;
	return number == NONE || shown->owners.at[number] == whole ? NULL
								   : shown->owners.at[number];
}

static size_t write_tagged(struct text *text, const char *name, size_t width, const char *tag)
{
	size_t length = strlen(tag);
	text->size = 0;
	size_t used = add_short_name(text, name, width > length ? width - length : 1);
	text_add_string(text, tag);
	return used + length;
}

size_t add_distinct_name(struct shown_names *shown, struct text *out, const char *name,
			 size_t width)
{
	const char *whole = width ? strings_intern(&shown->wholes, name) : NULL;
	if (!whole)
		return add_short_name(out, name, width);
	CLEANUP(text_free) struct text text = { 0 };
	char tag[MAX_TAG_LENGTH + 4];
	size_t used = add_short_name(&text, name, width), length;
	const char *twin = claim(shown, &text, whole);
	if (twin) {
		const char *word = differing_word(name, twin, &length);
		bool has_word = length && length <= MIN(MAX_TAG_LENGTH, width / 2);
		if (has_word) {
			snprintf(tag, sizeof tag, " [%.*s]", (int)length, word);
			used = write_tagged(&text, name, width, tag);
		}
		// A name has its number for good, so it looks the same wherever it comes again.
		if (!has_word || claim(shown, &text, whole)) {
			snprintf(tag, sizeof tag, " #%u", strings_find(&shown->wholes, name) + 1);
			used = write_tagged(&text, name, width, tag);
		}
	}
	text_add_string(out, text_string(&text) ? text.at : "");
	return used;
}

void shown_names_free(struct shown_names *shown)
{
	strings_free(&shown->texts);
	strings_free(&shown->wholes);
	vec_free(&shown->owners);
}
