// The checked cursor through which all input is parsed.
//
// A read past the end yields zero and marks the cursor failed. Failure sticks, so a parser can take
// a whole record and test once, before it trusts the values. After a failure `at` still points to
// where it happened.
#pragma once

#include "base/util.h"

struct bytes {
	const uint8_t *at;
	size_t size;
};

struct cursor {
	const uint8_t *at;
	size_t left;
	bool swap; // the bytes are in the other byte order
	bool failed;
};

// A native 64-bit word inside a file, where nothing is aligned.
typedef uint64_t unaligned_u64 __attribute__((aligned(1), may_alias));

// The part of `bytes` at `offset`, or nothing unless all of it is there.
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
	if (!bytes.at || offset > bytes.size || size > bytes.size - offset)
		return (struct bytes){ 0 };
	return (struct bytes){ bytes.at + offset, size };
}

// All of `bytes` from `offset` on.
static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
	return bytes_slice(bytes, offset, bytes.size - offset);
}

static inline bool bytes_start_with(struct bytes bytes, const void *prefix, size_t size)
{
	return bytes.size >= size && memcmp(bytes.at, prefix, size) == 0;
}

static inline bool same_bytes(struct bytes a, struct bytes b)
{
	return a.size == b.size && (!a.size || memcmp(a.at, b.at, a.size) == 0);
}

static inline struct cursor cursor_over(struct bytes bytes, bool swap)
{
	return (struct cursor){ .at = bytes.at, .left = bytes.size, .swap = swap };
}

static inline void cursor_fail(struct cursor *c)
{
	c->left = 0;
	c->failed = true;
}

// Whether `size` more bytes are there; fails the cursor if not.
static inline bool cursor_has(struct cursor *c, uint64_t size)
{
	if (likely(size <= c->left)) // compare lengths: pointer sums can wrap
		return true;
	cursor_fail(c);
	return false;
}

static inline void cursor_skip(struct cursor *c, uint64_t size)
{
	if (size && cursor_has(c, size)) {
		c->at += size;
		c->left -= size;
	}
}

static inline struct cursor cursor_at(struct bytes bytes, uint64_t offset, bool swap)
{
	bool fits = offset <= bytes.size;
	return (struct cursor){ fits && offset ? bytes.at + offset : bytes.at,
				fits ? bytes.size - offset : 0, swap, !fits };
}

static inline struct bytes cursor_rest(const struct cursor *c)
{
	return (struct bytes){ c->at, c->left };
}

static inline struct bytes take_bytes(struct cursor *c, uint64_t size)
{
	struct bytes taken = { c->at, size };
	if (!cursor_has(c, size))
		return (struct bytes){ 0 };
	cursor_skip(c, size);
	return taken;
}

static inline struct bytes take_array(struct cursor *c, uint64_t count, uint64_t item_size)
{
	uint64_t size;
	return take_bytes(c, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

// A cursor over the next `size` bytes, which `c` then steps over.
static inline struct cursor take_cursor(struct cursor *c, uint64_t size)
{
	struct bytes part = take_bytes(c, size);
	return (struct cursor){ part.at, part.size, c->swap, c->failed };
}

static inline uint8_t take_u8(struct cursor *c)
{
	if (!cursor_has(c, 1))
		return 0;
	c->left--;
	return *c->at++;
}

#define DEFINE_TAKE(bits)                                              \
	static inline uint##bits##_t take_u##bits(struct cursor *c)    \
	{                                                              \
		uint##bits##_t value;                                  \
		if (!cursor_has(c, sizeof value))                      \
			return 0;                                      \
		memcpy(&value, c->at, sizeof value);                   \
		c->at += sizeof value;                                 \
		c->left -= sizeof value;                               \
		return c->swap ? __builtin_bswap##bits(value) : value; \
	}
DEFINE_TAKE(16)
DEFINE_TAKE(32)
DEFINE_TAKE(64)
#undef DEFINE_TAKE

static inline uint32_t take_u24(struct cursor *c)
{
	uint32_t first = take_u8(c), middle = take_u8(c), last = take_u8(c);
	bool big_endian = c->swap != HOST_IS_BIG_ENDIAN;
	return big_endian ? first << 16 | middle << 8 | last : last << 16 | middle << 8 | first;
}

// An unsigned integer whose size the input chose.
static inline uint64_t take_uint(struct cursor *c, unsigned size)
{
	if (size == 8)
		return take_u64(c);
	if (size == 4)
		return take_u32(c);
	if (size == 2)
		return take_u16(c);
	if (size == 1)
		return take_u8(c);
	if (size == 3)
		return take_u24(c);
	cursor_fail(c);
	return 0;
}

// The low 64 bits of a LEB128 number; `*bits` is how many the encoding held.
static inline uint64_t take_leb(struct cursor *c, unsigned *bits)
{
	uint8_t byte = take_u8(c);
	uint64_t value = byte & 0x7f;
	for (*bits = 7; unlikely(byte & 0x80);) {
		byte = take_u8(c);
		if (*bits < 64) {
			value |= (uint64_t)(byte & 0x7f) << *bits;
			*bits += 7;
		}
	}
	return value;
}

static inline uint64_t take_uleb(struct cursor *c)
{
	unsigned bits;
	return take_leb(c, &bits);
}

static inline int64_t take_sleb(struct cursor *c)
{
	unsigned bits;
	uint64_t value = take_leb(c, &bits);
	if (bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

// A NUL-terminated string, in place; "" if it does not end.
static inline const char *take_string(struct cursor *c)
{
	const uint8_t *end = c->left ? memchr(c->at, 0, c->left) : NULL;
	if (!end) {
		cursor_fail(c);
		return "";
	}
	const char *string = (const char *)c->at;
	cursor_skip(c, end - c->at + 1);
	return string;
}

// The string at `offset` of a string table, or NULL.
static inline const char *string_at(struct bytes table, uint64_t offset)
{
	if (offset >= table.size)
		return NULL;
	// A table that ends in NUL ends all of its strings, so they need not be touched yet.
	if (table.at[table.size - 1] && !memchr(table.at + offset, 0, table.size - offset))
		return NULL;
	return (const char *)table.at + offset;
}
