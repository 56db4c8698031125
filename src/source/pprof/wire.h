// Reading the fields of a protocol buffer.
#pragma once

#include "base/cursor.h"

struct field {
	uint64_t number;
	bool is_sized;	    // It is a string, a message or a packed list.
	uint64_t value;	    // This is 0 unless it is a varint.
	struct bytes bytes; // These are what follows its tag and its size.
};

// False at the end of the message, or at damage, which fails the cursor.
static inline bool take_field(struct cursor *c, struct field *field)
{
	if (!c->left)
		return false;
	uint64_t tag = take_uleb(c);
	const uint8_t *start = c->at;
	*field = (struct field){ .number = tag >> 3 };
	switch (tag & 7) {
	case 0:
		field->value = take_uleb(c);
		field->bytes = (struct bytes){ start, c->at - start };
		break;
	case 1:
		cursor_skip(c, 8);
		break;
	case 2:
		field->is_sized = true;
		field->bytes = take_bytes(c, take_uleb(c));
		break;
	case 5:
		cursor_skip(c, 4);
		break;
	default:
		cursor_fail(c);
	}
	if (!field->number)
		cursor_fail(c);
	return !c->failed;
}

// A cursor over the varints of a repeated field, whether it is packed or holds just one.
static inline struct cursor field_varints(const struct field *field)
{
	return cursor_over(field->bytes, false);
}

// The varint fields of a small message, by number. One that is absent is 0.
struct scalars {
	uint64_t of[8];
};

// False if the message is damaged.
static inline bool read_scalars(struct bytes message, struct scalars *scalars)
{
	struct cursor c = cursor_over(message, false);
	*scalars = (struct scalars){ 0 };
	for (struct field field; take_field(&c, &field);)
		if (field.number < ARRAY_SIZE(scalars->of))
			scalars->of[field.number] = field.value;
	return !c.failed;
}
