// Writing JSON. Commas are put in for the caller, and any bytes make a valid string that is also
// safe inside an HTML script element.
//
// Each call that adds a value takes its key, which is NULL inside an array or at the top.
#pragma once

#include "base/build_id.h"
#include "base/decimal.h"
#include "base/text.h"

struct json {
	struct text *out;
	bool needs_comma;
};

void json_open_object(struct json *json, const char *key);
void json_close_object(struct json *json);
void json_open_array(struct json *json, const char *key);
void json_close_array(struct json *json);

// NULL becomes null.
void json_string(struct json *json, const char *key, const char *value);
// Spelled as in text outputs, so that what cannot be printed can still be seen. NULL becomes "".
void json_printable(struct json *json, const char *key, const char *value);
// As "0x...", since most readers would round a number that has more than 53 bits.
void json_address(struct json *json, const char *key, uint64_t value);
// In hexadecimal, or null if it is empty.
void json_build_id(struct json *json, const char *key, const struct build_id *id);
void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_decimal(struct json *json, const char *key, struct decimal value);
void json_signed(struct json *json, const char *key, int64_t value);
// With at most `decimals` after the point. What is not finite becomes null.
void json_real(struct json *json, const char *key, double value, unsigned decimals);
void json_percent(struct json *json, const char *key, double percent);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);
// Puts the next value on a line of its own.
void json_break_line(struct json *json);
