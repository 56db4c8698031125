#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

#define FIRST_BLOCK_SIZE (2 * KIB)
#define LARGEST_BLOCK_SIZE (256 * KIB)

struct arena_block {
	struct arena_block *older;
	size_t size;
	uint8_t data[];
};

static bool add_block(struct arena *arena, size_t needed)
{
	size_t usual =
		arena->blocks ? MIN(arena->blocks->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
	size_t size = MAX(usual, needed);
	struct arena_block *block = memory_alloc(saturating_add(sizeof *block, size));
	if (!block)
		return false;
	*block = (struct arena_block){ .older = arena->blocks, .size = size };
	*arena = (struct arena){ .blocks = block, .free = block->data, .left = size };
	return true;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = saturating_add(MAX(size, 1), 7) & ~(size_t)7;
	if (size > arena->left && !add_block(arena, size))
		return NULL;
	void *allocation = arena->free;
	arena->free += size;
	arena->left -= size;
	return allocation;
}

void *arena_zeroed(struct arena *arena, size_t count, size_t item_size)
{
	size_t size;
	if (__builtin_mul_overflow(count, item_size, &size))
		size = SIZE_MAX;
	void *allocation = arena_alloc(arena, size);
	return allocation ? memset(allocation, 0, size) : NULL;
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
	char *copy = arena_alloc(arena, saturating_add(size, 1));
	if (!copy)
		return NULL;
	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	return copy;
}

char *arena_copy_string(struct arena *arena, const char *string)
{
	return arena_copy(arena, string, strlen(string));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
	va_end(arguments);
	char *string = size ? arena_alloc(arena, size) : NULL;
	if (string) {
		va_start(arguments, format);
		vsnprintf(string, size, format, arguments);
		va_end(arguments);
	}
	return string;
}

bool arena_keep_string(struct arena *arena, const char **string)
{
	return !*string || (*string = arena_copy_string(arena, *string));
}

bool arena_keep_strings(struct arena *arena, const char *const **strings)
{
	size_t count = 0;
	while (*strings && (*strings)[count])
		count++;
	const char **copy = arena_zeroed(arena, count + 1, sizeof *copy);
	for (size_t i = 0; copy && i < count; i++)
		if (!(copy[i] = arena_copy_string(arena, (*strings)[i])))
			return false;
	*strings = copy;
	return copy;
}

static void free_blocks(struct arena_block *block)
{
	while (block) {
		struct arena_block *older = block->older;
		free(block);
		block = older;
	}
}

void arena_reset(struct arena *arena)
{
	struct arena_block *newest = arena->blocks;
	if (!newest)
		return;
	free_blocks(newest->older);
	newest->older = NULL;
	arena->free = newest->data;
	arena->left = newest->size;
}

void arena_free(struct arena *arena)
{
	free_blocks(arena->blocks);
	*arena = (struct arena){ 0 };
}
