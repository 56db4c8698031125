#include "base/hash.h"

#include <sys/auxv.h>

uint64_t hash_key;

// The kernel gives every program these 16 random bytes. libc guards the stack with them, so the key
// is a mix from which neither half can be had. It is set ahead of the program's own constructors.
__attribute__((constructor(101))) static void draw_key(void)
{
	uint64_t random[2];
	memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof random);
	hash_key = hash_scatter(random[0]) ^ random[1];
}

static inline uint64_t hash_under(uint64_t key, const uint8_t *at, size_t size)
{
	uint64_t hash = hash_scatter(size ^ key), word;
	for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
		memcpy(&word, at, sizeof word);
		hash = hash_scatter(hash ^ (word ^ key));
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return hash_scatter(hash ^ word ^ key);
}

uint64_t hash_bytes(const void *data, size_t size)
{
	return hash_under(hash_key, data, size);
}

uint64_t stable_hash_string(const char *string)
{
	return hash_under(STABLE_HASH_KEY, (const uint8_t *)string, strlen(string));
}
