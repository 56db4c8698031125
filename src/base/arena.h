// Many small allocations that never move and are freed together. A zeroed arena is empty.
#pragma once

#include "base/cursor.h"

struct arena {
	struct arena_block *blocks;
	uint8_t *free;
	size_t left;
};

// Uninitialised and 8-byte aligned. All of these return NULL if memory ran out.
void *arena_alloc(struct arena *arena, size_t size) MUST_CHECK;
void *arena_zeroed(struct arena *arena, size_t count, size_t item_size) MUST_CHECK;
// A copy with a NUL after it.
char *arena_copy(struct arena *arena, const void *data, size_t size) MUST_CHECK;
char *arena_copy_string(struct arena *arena, const char *string) MUST_CHECK;
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3) MUST_CHECK;

// These put a copy in the place of a string, which may be NULL, or of a list that ends in NULL.
// No list becomes an empty one. False if memory ran out.
bool arena_keep_string(struct arena *arena, const char **string) MUST_CHECK;
bool arena_keep_strings(struct arena *arena, const char *const **strings) MUST_CHECK;

#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, 1, sizeof(type)))

// Forgets every allocation, but keeps a block for the next ones.
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
