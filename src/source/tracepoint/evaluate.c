#include "source/tracepoint/expression.h"

static const struct c_value unknown = { VALUE_UNKNOWN };
static const struct c_type int_type = { 4, true };

struct c_value c_number(uint64_t number, struct c_type type)
{
	if (!type.size || type.size > sizeof number)
		return unknown;
	unsigned unused = 64 - 8 * type.size;
	number <<= unused;
	number = type.is_signed ? (uint64_t)((int64_t)number >> unused) : number >> unused;
	return (struct c_value){ VALUE_NUMBER, type, .number = number };
}

static struct c_type promoted(struct c_type type)
{
	return type.size < int_type.size ? int_type : type;
}

// These are C's usual arithmetic conversions.
static struct c_type common_type(struct c_type a, struct c_type b)
{
	a = promoted(a);
	b = promoted(b);
	if (a.size == b.size)
		return (struct c_type){ a.size, a.is_signed && b.is_signed };
	return a.size > b.size ? a : b;
}

static struct c_value shift(enum c_operation operation, struct c_value value, uint64_t count)
{
	struct c_type type = promoted(value.type);
	if (count >= UINT64_C(8) * type.size)
		return unknown;
	if (operation == C_SHIFT_LEFT)
		return c_number(value.number << count, type);
	return c_number(type.is_signed ? (uint64_t)((int64_t)value.number >> count)
				       : value.number >> count,
			type);
}

static struct c_value divide(enum c_operation operation, uint64_t a, uint64_t b, struct c_type type)
{
	if (!b || (type.is_signed && (int64_t)a == INT64_MIN && (int64_t)b == -1))
		return unknown;
	uint64_t quotient = type.is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
	return c_number(operation == C_DIVIDE ? quotient : a - quotient * b, type);
}

static struct c_value calculate(enum c_operation operation, struct c_value left,
				struct c_value right)
{
	if (left.kind != VALUE_NUMBER || right.kind != VALUE_NUMBER)
		return unknown;
	struct c_type type = common_type(left.type, right.type);
	uint64_t a = c_number(left.number, type).number, b = c_number(right.number, type).number;
	bool is_less = type.is_signed ? (int64_t)a < (int64_t)b : a < b;
	switch (operation) {
	case C_OR_ELSE:
		return c_number(a || b, int_type);
	case C_AND_ALSO:
		return c_number(a && b, int_type);
	case C_EQUAL:
		return c_number(a == b, int_type);
	case C_UNEQUAL:
		return c_number(a != b, int_type);
	case C_AT_MOST:
		return c_number(is_less || a == b, int_type);
	case C_AT_LEAST:
		return c_number(!is_less, int_type);
	case C_LESS:
		return c_number(is_less, int_type);
	case C_GREATER:
		return c_number(!is_less && a != b, int_type);
	case C_SHIFT_LEFT:
	case C_SHIFT_RIGHT:
		return shift(operation, left, right.number);
	case C_OR:
		return c_number(a | b, type);
	case C_XOR:
		return c_number(a ^ b, type);
	case C_AND:
		return c_number(a & b, type);
	case C_ADD:
		return c_number(a + b, type);
	case C_SUBTRACT:
		return c_number(a - b, type);
	case C_MULTIPLY:
		return c_number(a * b, type);
	default:
		return divide(operation, a, b, type);
	}
}

static struct c_value take_number(struct cursor c, struct c_type type)
{
	uint64_t number = take_uint(&c, type.size);
	return c.failed ? unknown : c_number(number, type);
}

static struct c_value field_value(const struct c_node *node, const struct c_record *record)
{
	struct cursor c = tracepoint_field_contents(node->field, record->raw, record->swap);
	if (node->operation == C_FIELD_SIZE)
		return c_number(c.left, (struct c_type){ 4 });
	if (node->field->is_array)
		return (struct c_value){ VALUE_ARRAY, node->value.type, .array = cursor_rest(&c) };
	return take_number(c, node->value.type);
}

static struct c_value item_of(struct c_value array, struct c_value index, bool swap)
{
	if (array.kind != VALUE_ARRAY || index.kind != VALUE_NUMBER || index.number > UINT16_MAX)
		return unknown;
	return take_number(cursor_at(array.array, index.number * array.type.size, swap),
			   array.type);
}

// A recording does not say what the kernel's typedefs are, so a cast to one changes nothing.
static struct c_value cast(const struct c_node *node, struct c_value value, uint8_t long_size)
{
	struct c_type type = node->value.type;
	if (node->operation == C_CAST && value.kind != VALUE_NUMBER)
		return unknown;
	if (node->operation == C_CAST)
		return type.size ? c_number(value.number, type) : value;
	if (value.kind == VALUE_NUMBER)
		return c_number(value.number, (struct c_type){ long_size });
	value.type = type;
	return value;
}

struct c_value c_evaluate(const struct c_node *node, const struct c_record *record)
{
	if (node->operation == C_CONSTANT)
		return node->value;
	if (node->field)
		return field_value(node, record);
	if (node->operation >= C_PRINT_FLAGS)
		return (struct c_value){ VALUE_HELPER, .helper = node };
	struct c_value first = c_evaluate(node->first, record);
	const struct c_node *second = node->first->next;
	switch (node->operation) {
	case C_CAST:
	case C_POINTER_CAST:
		return cast(node, first, record->long_size);
	case C_INDEX:
		return item_of(first, c_evaluate(second, record), record->swap);
	case C_CONDITIONAL:
		if (first.kind == VALUE_UNKNOWN)
			return unknown;
		return c_evaluate(
			first.kind != VALUE_NUMBER || first.number ? second : second->next, record);
	case C_OR_ELSE:
	case C_AND_ALSO:
		if (first.kind == VALUE_NUMBER && !first.number == (node->operation == C_AND_ALSO))
			return c_number(first.number != 0, int_type);
		break;
	default:
		break;
	}
	return calculate(node->operation, first, c_evaluate(second, record));
}
