// What the unit tests share.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cursor.h"
#include "base/table.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

// The bytes of a string literal, without its final NUL.
#define BYTES(literal) ((struct bytes){ (const uint8_t *)(literal), sizeof(literal) - 1 })

// The same numbers in every run.
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return stable_hash_u64(stable_hash_u64(++*seed)) % limit;
}
