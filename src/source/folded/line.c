#include "source/folded/line.h"

#include "base/limits.h"
#include "base/lines.h"

bool folded_is_comment(struct cursor line)
{
	return *line.at == '#' &&
	       (line.left == 1 || is_blank(line.at[1]) || !memchr(line.at, ';', line.left));
}

static struct bytes trimmed(struct bytes text)
{
	while (text.size && is_blank(*text.at))
		text = bytes_from(text, 1);
	while (text.size && is_blank(text.at[text.size - 1]))
		text.size--;
	return text;
}

// Takes the last word off `text`, and gives it.
static struct bytes take_last_word(struct bytes *text)
{
	size_t start = text->size;
	while (start && !is_blank(text->at[start - 1]))
		start--;
	struct bytes word = bytes_from(*text, start);
	*text = trimmed(bytes_slice(*text, 0, start));
	return word;
}

bool folded_parse_line(struct cursor line, struct folded_line *parsed)
{
	parsed->stack = cursor_rest(&line);
	if (!decimal_parse(take_last_word(&parsed->stack), &parsed->weight))
		return false;
	struct cursor names = cursor_over(parsed->stack, false);
	struct bytes first;
	return folded_take_name(&names, &first) && !memchr(parsed->stack.at, 0, parsed->stack.size);
}

bool folded_take_name(struct cursor *stack, struct bytes *name)
{
	for (name->size = 0; stack->left && !name->size; cursor_skip(stack, MIN(stack->left, 1))) {
		const uint8_t *end = memchr(stack->at, ';', stack->left);
		*name = trimmed(take_bytes(stack, end ? (size_t)(end - stack->at) : stack->left));
	}
	name->size = MIN(name->size, LIMIT_NAME_LENGTH);
	return name->size;
}

bool folded_ends_in_number(struct bytes stack)
{
	struct decimal number;
	struct bytes word = take_last_word(&stack);
	bool has_sign = word.size && (*word.at == '-' || *word.at == '+');
	return stack.size && decimal_parse(bytes_from(word, has_sign), &number);
}

bool folded_has_call(struct bytes stack)
{
	for (size_t i = 1; i + 1 < stack.size; i++)
		if (stack.at[i] == ';' && !is_blank(stack.at[i + 1]))
			return true;
	return false;
}
