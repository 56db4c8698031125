#include "encode/protobuf.h"

#include <endian.h>

void protobuf_varint(struct text *out, uint64_t value)
{
	uint8_t bytes[VARINT_MAX_SIZE];
	if (value < 0x80)
		text_add_char(out, (char)value);
	else
		text_add(out, bytes, put_varint(bytes, value) - bytes);
}

void protobuf_number(struct text *out, unsigned field, uint64_t value)
{
	protobuf_varint(out, PROTOBUF_TAG(field, WIRE_VARINT));
	protobuf_varint(out, value);
}

void protobuf_fixed64(struct text *out, unsigned field, uint64_t value)
{
	value = htole64(value);
	protobuf_varint(out, PROTOBUF_TAG(field, WIRE_64_BITS));
	text_add(out, &value, sizeof value);
}

void protobuf_double(struct text *out, unsigned field, double value)
{
	uint64_t bits;
	memcpy(&bits, &value, sizeof bits);
	protobuf_fixed64(out, field, bits);
}

void protobuf_bytes(struct text *out, unsigned field, const void *data, size_t size)
{
	protobuf_varint(out, PROTOBUF_TAG(field, WIRE_SIZED));
	protobuf_varint(out, size);
	if (size)
		text_add(out, data, size);
}

void protobuf_string(struct text *out, unsigned field, const char *string)
{
	size_t start = protobuf_open(out, field);
	text_add_printable(out, string);
	protobuf_close(out, start);
}

// Most contents are short, so one byte is left for the size. Longer ones get moved.
size_t protobuf_open(struct text *out, unsigned field)
{
	protobuf_varint(out, PROTOBUF_TAG(field, WIRE_SIZED));
	text_add_char(out, 0);
	return out->size;
}

void protobuf_close(struct text *out, size_t start)
{
	uint8_t prefix[VARINT_MAX_SIZE];
	size_t size = out->size - start, extra = put_varint(prefix, size) - prefix - 1;
	if (extra)
		text_add_repeated(out, 0, extra);
	if (out->failure)
		return;
	if (extra)
		memmove(out->at + start + extra, out->at + start, size);
	memcpy(out->at + start - 1, prefix, extra + 1);
}
