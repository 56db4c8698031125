#include "base/strings.h"

#include "base/work.h"

#define STEPS_PER_LOOKUP 2
#define BYTES_PER_STEP 32

static uint32_t find(const struct strings *strings, const char *string, size_t length,
		     uint64_t hash)
{
	table_for_each_match(number, &strings->table, hash) {
		const char *stored = strings->all.at[number];
		if (strncmp(stored, string, length) == 0 && !stored[length])
			return number;
	}
	return NONE;
}

uint32_t strings_add_sized(struct strings *strings, const char *string, size_t length)
{
	length = strnlen(string, length);
	uint64_t hash = hash_bytes(string, length);
	work_add(STEPS_PER_LOOKUP + length / BYTES_PER_STEP);
	uint32_t number = find(strings, string, length, hash);
	if (number != NONE)
		return number;
	strings->bytes += length;
	const char *copy = arena_copy(&strings->arena, string, length);
	return copy ? table_push(&strings->table, hash, &strings->all, copy) : NONE;
}

uint32_t strings_add(struct strings *strings, const char *string)
{
	return strings_add_sized(strings, string, strlen(string));
}

uint32_t strings_find(const struct strings *strings, const char *string)
{
	return find(strings, string, strlen(string), hash_string(string));
}

const char *strings_intern(struct strings *strings, const char *string)
{
	uint32_t number = strings_add(strings, string);
	return number == NONE ? NULL : strings_at(strings, number);
}

void strings_free(struct strings *strings)
{
	vec_free(&strings->all);
	table_free(&strings->table);
	arena_free(&strings->arena);
	strings->bytes = 0;
}
