// The text in which the kernel describes one tracepoint: its fields, and a C format and expressions
// that print them.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "base/vec.h"

enum field_place {
	FIELD_IN_PLACE,
	FIELD_LOCATED,	// its value is the size and offset of the data
	FIELD_RELATIVE, // the same, with the offset counted from the field's end
};

struct tracepoint_field {
	const char *declaration; // "char comm[16]"
	const char *name;
	uint32_t offset, size;
	enum field_place place;
	bool is_signed, is_array, is_text;
};

struct tracepoint_format {
	uint64_t id;
	VEC(struct tracepoint_field) fields;
	size_t common_count;  // of the first fields, which every tracepoint has
	const char *printing; // "\"pid=%d\", REC->pid"; NULL if there is none
};

// 0 if it has none.
uint64_t tracepoint_format_id(struct bytes description);
// Free the fields even after a failure.
bool tracepoint_format_parse(struct tracepoint_format *format, struct bytes description,
			     struct arena *arena) MUST_CHECK;
// Returns a failed cursor if the field is not all there.
struct cursor tracepoint_field_contents(const struct tracepoint_field *field, struct bytes raw,
					bool swap);
// Whether all that the fields point to is within `raw`.
bool tracepoint_format_fits(const struct tracepoint_format *format, struct bytes raw, bool swap);
// Adds one value, for a record that fits.
void tracepoint_field_print(const struct tracepoint_field *field, struct bytes raw, bool swap,
			    struct text *out);
// As NAME=VALUE, for a record that fits.
void tracepoint_format_print(const struct tracepoint_format *format, struct bytes raw, bool swap,
			     struct text *out);
