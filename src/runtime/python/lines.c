// The three formats in which code objects have kept their lines.
#include "runtime/python/python.h"

#define CODE_UNIT 2 // An instruction takes a multiple of so many bytes.

// In 3.9 each pair of bytes moves on to where another line starts.
static int64_t line_in_steps(struct cursor c, int64_t line, uint64_t offset)
{
	for (uint64_t start = 0;;) {
		start += take_u8(&c);
		int8_t step = (int8_t)take_u8(&c);
		if (c.failed || start > offset)
			return line;
		line += step;
	}
}

// In 3.10 each pair gives the size of a range, and its line.
static int64_t line_in_ranges(struct cursor c, int64_t line, uint64_t offset)
{
	for (uint64_t end = 0;;) {
		end += take_u8(&c);
		int8_t step = (int8_t)take_u8(&c);
		if (c.failed)
			return 0;
		line += step == INT8_MIN ? 0 : step;
		if (end > offset)
			return step == INT8_MIN ? 0 : line;
	}
}

enum location_kind {
	LOCATION_SAME_LINE = 10, // The two after it move on by one and two lines.
	LOCATION_NO_COLUMNS = 13,
	LOCATION_LONG,
	LOCATION_NONE,
};

// Each byte has six bits and a flag that more follow. The lowest bit of the number is its sign.
static int64_t take_signed_varint(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
		byte = take_u8(c);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// From 3.11 an entry starts with the only one of its bytes that has the top bit set.
static int64_t line_in_locations(struct cursor c, int64_t line, uint64_t offset)
{
	for (uint64_t end = 0;;) {
		uint8_t first = take_u8(&c);
		if (c.failed)
			return 0;
		if (!(first & 0x80))
			continue;
		unsigned kind = first >> 3 & 0xf;
		if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
			line += take_signed_varint(&c);
		else if (kind >= LOCATION_SAME_LINE && kind != LOCATION_NONE)
			line += kind - LOCATION_SAME_LINE;
		end += ((first & 7) + 1) * CODE_UNIT;
		if (end > offset)
			return kind == LOCATION_NONE ? 0 : line;
	}
}

uint32_t python_line_at(unsigned minor, struct bytes table, uint32_t first_line, uint64_t offset)
{
	struct cursor c = cursor_over(table, false);
	int64_t line = minor < 10    ? line_in_steps(c, first_line, offset)
		       : minor == 10 ? line_in_ranges(c, first_line, offset)
				     : line_in_locations(c, first_line, offset);
	return line > 0 && line <= INT32_MAX ? line : 0;
}
