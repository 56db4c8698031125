// Writing protocol buffers, into a text that has no sink.
#pragma once

#include "base/text.h"

#define VARINT_MAX_SIZE 10

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_SIZED = 2,
};

#define PROTOBUF_TAG(field, type) ((field) << 3 | (type))

// Returns the end of what it put at `at`.
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

// With no tag, as in a packed field.
void protobuf_varint(struct text *out, uint64_t value);

// For bool, enum, and the int and uint types.
void protobuf_number(struct text *out, unsigned field, uint64_t value);
void protobuf_fixed64(struct text *out, unsigned field, uint64_t value);
void protobuf_double(struct text *out, unsigned field, double value);
void protobuf_bytes(struct text *out, unsigned field, const void *data, size_t size);
// Untrusted text, made printable, which also makes it the UTF-8 that a string field has to be.
void protobuf_string(struct text *out, unsigned field, const char *string);

// Starts a nested message or a packed field. Give the result to protobuf_close().
size_t protobuf_open(struct text *out, unsigned field);
void protobuf_close(struct text *out, size_t start);
