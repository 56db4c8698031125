// The Firefox Profiler's tables of libraries, functions, frames and stacks. Older versions give
// each thread its own, and newer ones have one set for all.
#pragma once

#include "source/json/import.h"

// What all threads have in common in any version. Its owner frees it.
struct firefox_code {
	struct import *import;
	struct dom_node shared, strings, source_names;
	VEC(struct table_module *) libraries;
	VEC(bool) is_kernel; // There is one for each category.
	VEC(struct named_place) places;
	struct table place_index;
};

// One set of tables, by its columns.
struct firefox_stacks {
	struct firefox_code *code;
	struct dom_node strings;
	struct dom_node prefix, frame;						     // of stacks
	struct dom_node function, address, depth, category, line, column, symbol;    // of frames
	struct dom_node name, resource, file_name, source, first_line, first_column; // of functions
	struct dom_node library;						     // of resources
	struct dom_node symbol_address;
	const struct resolved_frame **made; // There is room for each stack.
};

void firefox_code_read(struct firefox_code *code, struct import *import);
void firefox_code_free(struct firefox_code *code);

// `owner` is a thread, or the profile's "shared".
void firefox_stacks_open(struct firefox_stacks *stacks, struct firefox_code *code,
			 struct dom_node owner);
// The stack with this index, or NULL for null.
const struct resolved_frame *firefox_stack(struct firefox_stacks *stacks, struct dom_node index);
// The string with this index, or NULL if it is null or empty.
const char *firefox_string(struct firefox_stacks *stacks, struct dom_node index);
