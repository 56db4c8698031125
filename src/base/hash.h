// Hashes under a key that is drawn anew for each process, so that no input can be made to collide.
// Their values must never reach the output, nor decide its order: that is what stable ones are for.
#pragma once

#include "base/util.h"

extern uint64_t hash_key __attribute__((visibility("hidden")));

static inline uint64_t hash_scatter(uint64_t value)
{
	unsigned __int128 product = (unsigned __int128)value * UINT64_C(0x9e3779b97f4a7c15);
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

// Folds `value` into `hash`, which is a constant or an earlier hash. Raw input there would cancel
// out with `value`.
static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
	return hash_scatter(hash ^ (value ^ hash_key));
}

static inline uint64_t hash_u64(uint64_t value)
{
	return hash_mix(0, value);
}

static inline uint64_t hash_pair(uint32_t a, uint32_t b)
{
	return hash_u64((uint64_t)a << 32 | b);
}

uint64_t hash_bytes(const void *data, size_t size);

static inline uint64_t hash_string(const char *string)
{
	return hash_bytes(string, strlen(string));
}

// These are the same in every run, and so are not for tables.

#define STABLE_HASH_KEY UINT64_C(0x2d358dccaa6c78a5)

static inline uint64_t stable_hash_mix(uint64_t hash, uint64_t value)
{
	return hash_scatter(hash ^ value ^ STABLE_HASH_KEY);
}

static inline uint64_t stable_hash_u64(uint64_t value)
{
	return stable_hash_mix(0, value);
}

uint64_t stable_hash_string(const char *string);
