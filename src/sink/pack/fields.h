// Making the entries of the section. Each is made of the fields put since the last one ended.
#pragma once

#include "sink/pack/writer.h"

static inline void add_uleb(struct text *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		text_add_char(out, (char)(value | 0x80));
	text_add_char(out, (char)value);
}

static inline void add_sleb(struct text *out, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		text_add_char(out, (char)(value | 0x80));
	text_add_char(out, (char)(value & 0x7f));
}

void put_number(struct packed_writer *writer, uint64_t value);
void put_signed(struct packed_writer *writer, int64_t value);
// Accepts NULL.
void put_string(struct packed_writer *writer, const char *string);
void put_build_id(struct packed_writer *writer, const struct build_id *id);
void end_entry(struct packed_writer *writer, enum packed_entry kind);
