// A JSON text as a tree, so that the order of its keys makes no difference.
//
// As with the cursor, failure sticks. A call that finds something other than it was asked for notes
// the first such fault with its place, and gives a harmless value.
#pragma once

#include "base/decimal.h"
#include "model/input.h"

enum dom_kind {
	DOM_NULL, // A member that is not there is null too.
	DOM_BOOLEAN,
	DOM_NUMBER,
	DOM_STRING,
	DOM_ARRAY,
	DOM_OBJECT,
};

struct dom_value {
	uint32_t offset;
	uint32_t kind : 3;
	uint32_t size : 29; // This counts items, or the characters of a number.
	union {
		const uint8_t *digits;	       // A number stays text, so that no digit is lost.
		const char *string;	       // It is one of the input's, so equal ones are one.
		const struct dom_value *items; // Those of an object are keys and values in turn.
	};
};

// A value, and the key that messages call it by.
struct dom_node {
	struct dom_value value;
	const char *key;
};

struct dom {
	struct input *input;
	struct arena arena;
	struct dom_node root;
	struct unspool_error *error; // Whoever made the tree takes this.
};

// Whether the text starts like an object.
bool dom_recognises(struct bytes head);
// Parses all of the input, which has to be mapped.
void dom_parse(struct dom *dom);

// The format continues a sentence that starts with the node's key.
void dom_fail(struct dom *dom, struct dom_node node, const char *format, ...) PRINTF_LIKE(3, 4);
// Fails for want of memory unless `is_made`. False if anything has failed so far.
bool dom_allocated(struct dom *dom, bool is_made);

static inline bool dom_has(struct dom_node node)
{
	return node.value.kind != DOM_NULL;
}

// These give null if there is no such thing. Finding a member takes time for each one before it.
struct dom_node dom_get(struct dom_node object, const char *key);
struct dom_node dom_at(struct dom_node array, size_t index);

uint32_t dom_length(struct dom *dom, struct dom_node array);
const char *dom_string(struct dom *dom, struct dom_node node);
// NULL unless it is a string with something in it.
const char *dom_optional_string(struct dom_node node);
// A number of zero or more.
struct decimal dom_amount(struct dom *dom, struct dom_node node);
// The number times ten to the `exponent`, rounded. Two of these can be added without overflow.
int64_t dom_scaled(struct dom *dom, struct dom_node node, int exponent);
int64_t dom_integer(struct dom *dom, struct dom_node node);
double dom_real(struct dom *dom, struct dom_node node);
// An index into `count` things, or NONE after a failure.
uint32_t dom_index(struct dom *dom, struct dom_node node, size_t count);
// The same, but null and -1 give NONE and are no failure.
uint32_t dom_optional_index(struct dom *dom, struct dom_node node, size_t count);
// A line or a column that counts from `first`, as one that counts from 1. It is 0 if unknown.
uint32_t dom_position(struct dom *dom, struct dom_node node, int first);

#define DOM_MAX_SCALED (INT64_MAX / 2)

// Stops at the first failure.
#define dom_for_each(dom, index, array)                                \
	for (uint32_t index = 0, index##_end = dom_length(dom, array); \
	     index < index##_end && !(dom)->error; index++)
