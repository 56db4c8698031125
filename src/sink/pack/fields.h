// Making the entries of the section. Each is made of the fields put since the last one ended.
#pragma once

#include "sink/pack/writer.h"

void put_number(struct packed_writer *writer, uint64_t value);
void put_signed(struct packed_writer *writer, int64_t value);
// Accepts NULL.
void put_string(struct packed_writer *writer, const char *string);
void put_build_id(struct packed_writer *writer, const struct build_id *id);
void end_entry(struct packed_writer *writer, enum packed_entry kind);
