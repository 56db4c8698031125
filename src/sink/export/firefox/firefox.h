// What the files that write the Firefox Profiler's processed format share. Its tables are objects
// with an array for each column.
#pragma once

#include "encode/json.h"
#include "profile/profile.h"

enum firefox_category {
	CATEGORY_OTHER,
	CATEGORY_USER,
	CATEGORY_KERNEL,
	CATEGORY_JIT,
};

struct firefox {
	const struct profile *profile;
	struct json json;
	struct strings strings; // that tables refer to by number
	uint32_t *stack_rows;	// the row of each of our stacks; NONE if it has no locations
};

// Writes `statement` for each `i` below `count`, as an array.
#define FIREFOX_COLUMN(json, key, count, statement)  \
	do {                                         \
		json_open_array(json, key);          \
		for (size_t i = 0; i < (count); i++) \
			statement;                   \
		json_close_array(json);              \
	} while (0)

// NONE becomes null.
static inline void firefox_index(struct json *json, uint32_t index)
{
	if (index == NONE)
		json_null(json, NULL);
	else
		json_unsigned(json, NULL, index);
}

// code.c

// Writes "libs", and opens "shared" with all its tables but the strings. Fills in `stack_rows`.
struct unspool_error *firefox_write_code(struct firefox *firefox) MUST_CHECK;
