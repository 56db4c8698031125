// The part of C in which a tracepoint says how it is printed: a format string and its arguments,
// which are parsed once into trees and evaluated for each record.
#pragma once

#include "source/tracepoint/format.h"

enum value_kind {
	VALUE_UNKNOWN, // It needs what only the kernel has, or C leaves it undefined.
	VALUE_NUMBER,
	VALUE_ARRAY,
	VALUE_HELPER, // This is the text of a __print_*() call, which is made when it is printed.
};

struct c_type {
	uint8_t size; // It is 0 if the type is unknown.
	bool is_signed;
};

struct c_value {
	enum value_kind kind;
	struct c_type type; // For an array, this is the type of its items.
	union {
		uint64_t number; // It is extended to 64 bits as its type says.
		struct bytes array;
		const struct c_node *helper;
	};
};

// The binary operators come first, and those of two characters before those of one.
enum c_operation {
	C_OR_ELSE,
	C_AND_ALSO,
	C_EQUAL,
	C_UNEQUAL,
	C_AT_MOST,
	C_AT_LEAST,
	C_SHIFT_LEFT,
	C_SHIFT_RIGHT,
	C_LESS,
	C_GREATER,
	C_OR,
	C_XOR,
	C_AND,
	C_ADD,
	C_SUBTRACT,
	C_MULTIPLY,
	C_DIVIDE,
	C_REMAINDER,
	C_INDEX,
	C_CONDITIONAL,
	C_CAST,
	C_POINTER_CAST,
	C_CONSTANT,
	C_FIELD,
	C_FIELD_SIZE,
	// The rest are the kernel's helpers.
	C_PRINT_FLAGS,
	C_PRINT_SYMBOLIC,
	C_PRINT_HEX,
	C_PRINT_HEX_STRING,
	C_PRINT_ARRAY,
	C_PRINT_BITMASK,
	C_PRINT_CPUMASK,
};

struct c_node {
	enum c_operation operation;
	unsigned height;
	struct c_value value; // A cast or a field has only the type, and a constant has it all.
	const struct tracepoint_field *field;
	// The operands are a list. In a helper's table, each number is followed by its name.
	const struct c_node *first, *next;
};

struct c_record {
	struct bytes raw;
	bool swap;
	uint8_t long_size;
};

// parse.c

// Returns the format string, with its arguments after it in a list. Returns NULL if they are beyond
// this part of C or its limits, or if memory ran out.
const struct c_node *c_parse_printing(const struct tracepoint_format *format, uint8_t long_size,
				      struct arena *arena);

// types.c

// The type that some words name, such as "const unsigned long". Other words are passed over.
struct c_type c_type_named(struct bytes words, uint8_t long_size);

// evaluate.c

// Converts `number` to `type`, as a cast does.
struct c_value c_number(uint64_t number, struct c_type type);
// The record has to fit the format that `node` is from.
struct c_value c_evaluate(const struct c_node *node, const struct c_record *record);

// helpers.c

// Adds the text of a helper. Returns false if its arguments make no sense.
bool c_print_helper(const struct c_node *call, const struct c_record *record, struct text *out);
// Adds the first `count` bits of an array of longs, as "0-3,8" or as "00000000,0000010f".
bool c_print_bits(struct bytes longs, uint64_t count, bool as_list, const struct c_record *record,
		  struct text *out);

// pointees.c

// Adds what the kernel's %p with that extension, such as "I4", makes of the bytes pointed to.
// Returns false if the extension is unknown or there are too few bytes.
bool c_print_pointee(const char *extension, struct bytes pointee, bool swap, struct text *out);
