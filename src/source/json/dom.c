// Looking things up in the tree, and checking that they are what a format needs.
#include "source/json/dom.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

void dom_fail(struct dom *dom, struct dom_node node, const char *format, ...)
{
	if (dom->error)
		return;
	CLEANUP(text_free) struct text cause = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&cause, format, arguments);
	va_end(arguments);
	if (dom_allocated(dom, text_string(&cause)))
		dom->error =
			input_error(dom->input, node.value.offset, "\"%s\" %s", node.key, cause.at);
}

bool dom_allocated(struct dom *dom, bool is_made)
{
	if (!is_made && !dom->error)
		dom->error = error_no_memory();
	return is_made && !dom->error;
}

struct dom_node dom_get(struct dom_node object, const char *key)
{
	struct dom_value value = object.value;
	for (uint32_t i = 0; value.kind == DOM_OBJECT && i < value.size; i += 2)
		if (same_string(value.items[i].string, key))
			return (struct dom_node){ value.items[i + 1], key };
	return (struct dom_node){ { value.offset }, key };
}

struct dom_node dom_at(struct dom_node array, size_t index)
{
	struct dom_value value = array.value;
	bool is_there = value.kind == DOM_ARRAY && index < value.size;
	return (struct dom_node){ is_there ? value.items[index]
					   : (struct dom_value){ value.offset },
				  array.key };
}

static bool expect(struct dom *dom, struct dom_node node, enum dom_kind kind)
{
	static const char *const names[] = { "nothing",	 "a boolean", "a number",
					     "a string", "an array",  "an object" };
	if (node.value.kind != kind)
		dom_fail(dom, node, "has %s where %s has to be", names[node.value.kind],
			 names[kind]);
	return node.value.kind == kind;
}

uint32_t dom_length(struct dom *dom, struct dom_node array)
{
	return expect(dom, array, DOM_ARRAY) ? array.value.size : 0;
}

const char *dom_string(struct dom *dom, struct dom_node node)
{
	return expect(dom, node, DOM_STRING) ? node.value.string : "";
}

const char *dom_optional_string(struct dom_node node)
{
	return node.value.kind == DOM_STRING && *node.value.string ? node.value.string : NULL;
}

static struct decimal magnitude(struct dom *dom, struct dom_node node, bool *is_negative)
{
	struct decimal number = { 0 };
	*is_negative = false;
	if (!expect(dom, node, DOM_NUMBER))
		return number;
	struct bytes text = { node.value.digits, node.value.size };
	if (!decimal_parse(bytes_from(text, *text.at == '-'), &number))
		dom_fail(dom, node, "has a number that is out of range");
	*is_negative = *text.at == '-' && number.digits;
	return number;
}

struct decimal dom_amount(struct dom *dom, struct dom_node node)
{
	bool is_negative;
	struct decimal number = magnitude(dom, node, &is_negative);
	if (is_negative)
		dom_fail(dom, node, "has a negative amount");
	return number;
}

static int64_t in_units(struct dom *dom, struct dom_node node, int exponent, bool must_be_whole)
{
	bool is_negative;
	struct decimal number = magnitude(dom, node, &is_negative);
	uint64_t size = decimal_in_units(number, -exponent);
	if (size > DOM_MAX_SCALED)
		dom_fail(dom, node, "has a number that is out of range");
	else if (must_be_whole && number.exponent < 0)
		dom_fail(dom, node, "has a fraction where an integer has to be");
	else
		return is_negative ? -(int64_t)size : (int64_t)size;
	return 0;
}

int64_t dom_scaled(struct dom *dom, struct dom_node node, int exponent)
{
	return in_units(dom, node, exponent, false);
}

int64_t dom_integer(struct dom *dom, struct dom_node node)
{
	return in_units(dom, node, 0, true);
}

double dom_real(struct dom *dom, struct dom_node node)
{
	bool is_negative;
	struct decimal number = magnitude(dom, node, &is_negative);
	double size = (double)(number.digits * powl(10, number.exponent));
	return is_negative ? -size : size;
}

uint32_t dom_index(struct dom *dom, struct dom_node node, size_t count)
{
	int64_t index = dom_integer(dom, node);
	if ((uint64_t)index >= count)
		dom_fail(dom, node, "has the index %" PRId64 ", in a table of %zu", index, count);
	return dom->error ? NONE : (uint32_t)index;
}

uint32_t dom_optional_index(struct dom *dom, struct dom_node node, size_t count)
{
	return dom_has(node) && dom_integer(dom, node) != -1 ? dom_index(dom, node, count) : NONE;
}

uint32_t dom_position(struct dom *dom, struct dom_node node, int first)
{
	int64_t position = dom_has(node) ? dom_integer(dom, node) + 1 - first : 0;
	return position > 0 && position <= UINT32_MAX ? (uint32_t)position : 0;
}
