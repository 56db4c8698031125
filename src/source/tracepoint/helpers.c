// The __print_*() helpers of the kernel's include/trace/stages/.
#include <inttypes.h>

#include "source/tracepoint/expression.h"

#define MAX_SEPARATOR_SIZE 16

// A table ends at its first entry with no name. An entry whose number is unknown matches nothing.
static bool take_entry(const struct c_node **table, struct c_value *number, struct bytes *name)
{
	const struct c_node *entry = *table;
	if (!entry || entry->next->operation != C_CONSTANT ||
	    entry->next->value.kind != VALUE_ARRAY)
		return false;
	*number = entry->operation == C_CONSTANT ? entry->value : (struct c_value){ VALUE_UNKNOWN };
	*name = entry->next->value.array;
	*table = entry->next->next;
	return true;
}

// A number that has no name is printed in its own width, as in perf.
static uint64_t bits_of(struct c_value value)
{
	return c_number(value.number, (struct c_type){ value.type.size }).number;
}

static bool print_flags(uint64_t flags, const struct c_node *separator, struct text *out)
{
	if (separator->operation != C_CONSTANT || separator->value.kind != VALUE_ARRAY ||
	    separator->value.array.size > MAX_SEPARATOR_SIZE)
		return false;
	const struct c_node *table = separator->next;
	struct bytes between = { (const uint8_t *)"", 0 }, name;
	for (struct c_value mask; flags && take_entry(&table, &mask, &name);) {
		uint64_t bits = mask.kind == VALUE_NUMBER ? bits_of(mask) : 0;
		if (!bits || (flags & bits) != bits)
			continue;
		flags &= ~bits;
		text_add(out, between.at, between.size);
		text_add(out, name.at, name.size);
		between = separator->value.array;
	}
	if (flags) {
		text_add(out, between.at, between.size);
		text_format(out, "0x%" PRIx64, flags);
	}
	return true;
}

static bool print_symbolic(struct c_value value, const struct c_node *table, struct text *out)
{
	struct bytes name;
	for (struct c_value number; take_entry(&table, &number, &name);) {
		if (number.kind == VALUE_NUMBER &&
		    (number.number == value.number || number.number == bits_of(value))) {
			text_add(out, name.at, name.size);
			return true;
		}
	}
	text_format(out, "0x%" PRIx64, bits_of(value));
	return true;
}

static bool print_hex(struct bytes bytes, struct c_value count, const char *separator,
		      struct text *out)
{
	if (count.kind != VALUE_NUMBER || count.number > bytes.size)
		return false;
	for (size_t i = 0; i < count.number; i++)
		text_format(out, "%s%02x", i ? separator : "", bytes.at[i]);
	return true;
}

// With no count among the arguments, the whole array is printed.
static bool print_array(struct bytes bytes, const struct c_node *arguments,
			const struct c_record *record, struct text *out)
{
	struct c_value count = c_evaluate(arguments, record);
	struct c_value size = arguments->next ? c_evaluate(arguments->next, record) : count;
	if (count.kind != VALUE_NUMBER || size.kind != VALUE_NUMBER || !size.number ||
	    size.number > 8)
		return false;
	if (!arguments->next)
		count.number = bytes.size / size.number;
	struct cursor c = cursor_over(bytes, record->swap);
	text_add_char(out, '{');
	for (uint64_t i = 0; i < count.number && !c.failed; i++)
		text_format(out, "%s0x%" PRIx64, i ? "," : "", take_uint(&c, size.number));
	text_add_char(out, '}');
	return !c.failed;
}

static uint64_t bits_from(struct bytes longs, uint64_t bit, const struct c_record *record)
{
	unsigned size = record->long_size, width = 8 * size;
	struct cursor c = cursor_at(longs, bit / width * size, record->swap);
	return take_uint(&c, MIN(size, c.left)) >> bit % width;
}

bool c_print_bits(struct bytes longs, uint64_t count, bool as_list, const struct c_record *record,
		  struct text *out)
{
	if (count > 8 * longs.size)
		return false;
	const char *separator = "";
	for (uint64_t left = as_list ? 0 : count; left; separator = ",") {
		unsigned width = (left - 1) % 32 + 1;
		left -= width;
		text_format(out, "%s%0*" PRIx64, separator, (int)(width + 3) / 4,
			    bits_from(longs, left, record) & ((UINT64_C(1) << width) - 1));
	}
	for (uint64_t bit = 0; as_list && bit < count; bit++) {
		uint64_t first = bit;
		while (bit < count && bits_from(longs, bit, record) & 1)
			bit++;
		if (bit == first)
			continue;
		text_format(out, "%s%" PRIu64, separator, first);
		if (bit > first + 1)
			text_format(out, "-%" PRIu64, bit - 1);
		separator = ",";
	}
	return true;
}

bool c_print_helper(const struct c_node *call, const struct c_record *record, struct text *out)
{
	struct c_value first = c_evaluate(call->first, record);
	const struct c_node *rest = call->first->next;
	if (first.kind != (call->operation <= C_PRINT_SYMBOLIC ? VALUE_NUMBER : VALUE_ARRAY))
		return false;
	switch (call->operation) {
	case C_PRINT_FLAGS:
		return print_flags(bits_of(first), rest, out);
	case C_PRINT_SYMBOLIC:
		return print_symbolic(first, rest, out);
	case C_PRINT_HEX:
		return print_hex(first.array, c_evaluate(rest, record), " ", out);
	case C_PRINT_HEX_STRING:
		return print_hex(first.array, c_evaluate(rest, record), "", out);
	case C_PRINT_ARRAY:
		return print_array(first.array, rest, record, out);
	default:
		return c_print_bits(first.array, 8 * first.array.size,
				    call->operation == C_PRINT_CPUMASK, record, out);
	}
}
