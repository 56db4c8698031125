// Interned strings: each distinct one is stored once, never moves, and has a small number.
// Numbers count from 0 in order of first appearance. A zeroed set is empty.
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"

struct strings {
	VEC(const char *) all;
	struct table table;
	struct arena arena;
	uint64_t bytes; // This is the sum of their lengths.
};

// The string's number, or NONE if memory ran out.
uint32_t strings_add(struct strings *strings, const char *string);
uint32_t strings_add_sized(struct strings *strings, const char *string, size_t length);
// The string's number, or NONE if it was never added.
uint32_t strings_find(const struct strings *strings, const char *string);
// The stored copy, or NULL if memory ran out.
const char *strings_intern(struct strings *strings, const char *string);
void strings_free(struct strings *strings);

static inline const char *strings_at(const struct strings *strings, uint32_t number)
{
	return strings->all.at[number];
}
