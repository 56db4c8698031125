#include "base/lines.h"
#include "source/tracepoint/expression.h"

#define AS_LONG UINT8_MAX

// The kernel is built with unsigned chars.
static const struct {
	const char *name;
	struct c_type type;
} types[] = {
	{ "char", { 1 } },
	{ "bool", { 1 } },
	{ "short", { 2, true } },
	{ "u8", { 1 } },
	{ "u16", { 2 } },
	{ "u32", { 4 } },
	{ "u64", { 8 } },
	{ "s8", { 1, true } },
	{ "s16", { 2, true } },
	{ "s32", { 4, true } },
	{ "s64", { 8, true } },
	{ "uint8_t", { 1 } },
	{ "uint16_t", { 2 } },
	{ "uint32_t", { 4 } },
	{ "uint64_t", { 8 } },
	{ "int8_t", { 1, true } },
	{ "int16_t", { 2, true } },
	{ "int32_t", { 4, true } },
	{ "int64_t", { 8, true } },
	{ "uint", { 4 } },
	{ "gfp_t", { 4 } },
	{ "dev_t", { 4 } },
	{ "pid_t", { 4, true } },
	{ "loff_t", { 8, true } },
	{ "size_t", { AS_LONG } },
	{ "ulong", { AS_LONG } },
	{ "ssize_t", { AS_LONG, true } },
};

static bool is_word(struct bytes word, const char *name)
{
	return word.size == strlen(name) && bytes_start_with(word, name, word.size);
}

struct c_type c_type_named(struct bytes words, uint8_t long_size)
{
	struct c_type type = { 0 };
	bool is_int = false, is_signed = false, is_unsigned = false;
	unsigned longs = 0;
	for (struct cursor c = cursor_over(words, false); c.left;) {
		take_if_next(&c, "__");
		struct bytes word = take_word(&c);
		is_int |= is_word(word, "int");
		is_signed |= is_word(word, "signed");
		is_unsigned |= is_word(word, "unsigned");
		longs += is_word(word, "long");
		for (size_t i = 0; i < ARRAY_SIZE(types); i++)
			if (is_word(word, types[i].name))
				type = types[i].type;
	}
	if (longs)
		type = (struct c_type){ longs > 1 ? 8 : AS_LONG, true };
	if (!type.size && (is_int || is_signed || is_unsigned))
		type = (struct c_type){ 4, true };
	return (struct c_type){ type.size == AS_LONG ? long_size : type.size,
				(type.is_signed || is_signed) && !is_unsigned };
}
