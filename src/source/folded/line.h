// One line of folded stacks: "root;...;leaf WEIGHT".
#pragma once

#include "base/decimal.h"

struct folded_line {
	struct bytes stack;
	struct decimal weight;
};

bool folded_is_comment(struct cursor line);
// False if the line is not a stack and a weight.
bool folded_parse_line(struct cursor line, struct folded_line *parsed);
// Steps over the next name and its semicolon; false if there is none left.
bool folded_take_name(struct cursor *stack, struct bytes *name);

// Whether the stack itself ends in a number, as it does if the line has two counts.
bool folded_ends_in_number(struct bytes stack);
// Whether it has a semicolon between two names. One that a blank follows may be punctuation.
bool folded_has_call(struct bytes stack);
