// A recursive descent parser. Constants are folded as it goes, since macros expand to thousands of
// them. Failure sticks, and leaves nothing more to read.
#include <ctype.h>

#include "source/tracepoint/expression.h"

#define MAX_PRINTING_SIZE (64 * KIB)
// This bounds the recursion of both the parser and the evaluator.
#define MAX_DEPTH 128
// This bounds the work for one record.
#define MAX_NODES 8192

struct parser {
	const struct tracepoint_format *format;
	struct arena *arena;
	const char *at;
	unsigned depth, node_count;
	uint8_t long_size;
	bool failed;
};

static const struct {
	const char *token;
	int precedence;
} operators[] = {
	[C_OR_ELSE] = { "||", 1 },    [C_AND_ALSO] = { "&&", 2 },    [C_EQUAL] = { "==", 6 },
	[C_UNEQUAL] = { "!=", 6 },    [C_AT_MOST] = { "<=", 7 },     [C_AT_LEAST] = { ">=", 7 },
	[C_SHIFT_LEFT] = { "<<", 8 }, [C_SHIFT_RIGHT] = { ">>", 8 }, [C_LESS] = { "<", 7 },
	[C_GREATER] = { ">", 7 },     [C_OR] = { "|", 3 },	     [C_XOR] = { "^", 4 },
	[C_AND] = { "&", 5 },	      [C_ADD] = { "+", 9 },	     [C_SUBTRACT] = { "-", 9 },
	[C_MULTIPLY] = { "*", 10 },   [C_DIVIDE] = { "/", 10 },	     [C_REMAINDER] = { "%", 10 },
};

// Each argument is an expression, a field's name, or a table of numbers and names.
static const struct function {
	const char *name, *arguments;
	enum c_operation operation;
} functions[] = {
	{ "__print_flags", "eet", C_PRINT_FLAGS },
	{ "__print_flags_u64", "eet", C_PRINT_FLAGS },
	{ "__print_symbolic", "et", C_PRINT_SYMBOLIC },
	{ "__print_symbolic_u64", "et", C_PRINT_SYMBOLIC },
	{ "__print_hex", "ee", C_PRINT_HEX },
	{ "__print_hex_str", "ee", C_PRINT_HEX_STRING },
	{ "__print_array", "eee", C_PRINT_ARRAY },
	{ "__print_dynamic_array", "fe", C_PRINT_ARRAY },
	{ "__get_bitmask", "f", C_PRINT_BITMASK },
	{ "__get_rel_bitmask", "f", C_PRINT_BITMASK },
	{ "__get_cpumask", "f", C_PRINT_CPUMASK },
	{ "__get_rel_cpumask", "f", C_PRINT_CPUMASK },
	{ "__get_str", "f", C_POINTER_CAST },
	{ "__get_rel_str", "f", C_POINTER_CAST },
	{ "__get_dynamic_array", "f", C_POINTER_CAST },
	{ "__get_rel_dynamic_array", "f", C_POINTER_CAST },
	{ "__get_sockaddr", "f", C_POINTER_CAST },
	{ "__get_dynamic_array_len", "f", C_FIELD_SIZE },
	{ "__get_rel_dynamic_array_len", "f", C_FIELD_SIZE },
	{ "__builtin_expect", "ee", C_CAST },
};

static struct c_node constant(struct c_value value)
{
	return (struct c_node){ C_CONSTANT, .value = value };
}

static struct c_node integer(int number)
{
	return constant(c_number(number, (struct c_type){ 4, true }));
}

static struct c_node unknown(void)
{
	return constant((struct c_value){ VALUE_UNKNOWN });
}

static struct c_node fail(struct parser *p)
{
	p->failed = true;
	p->at = "";
	return unknown();
}

static void advance(struct parser *p, size_t size)
{
	p->at += size;
	p->at += strspn(p->at, " \t\r\n");
}

static bool accept(struct parser *p, const char *token)
{
	return starts_with(p->at, token) && (advance(p, strlen(token)), true);
}

static void expect(struct parser *p, const char *token)
{
	if (!accept(p, token))
		fail(p);
}

static size_t word_size(const char *at)
{
	size_t size = 0;
	while (isascii(at[size]) && (isalnum(at[size]) || at[size] == '_'))
		size++;
	return size;
}

static bool accept_word(struct parser *p, const char *word)
{
	return starts_with(p->at, word) && !word_size(p->at + strlen(word)) && accept(p, word);
}

// Adds an operand to `parent`, at `*end` of its list.
static void append(struct parser *p, struct c_node *parent, const struct c_node ***end,
		   struct c_node operand)
{
	bool fits = operand.height < MAX_DEPTH && ++p->node_count <= MAX_NODES;
	struct c_node *kept = fits ? ARENA_NEW(p->arena, struct c_node) : NULL;
	if (!kept) {
		fail(p);
		return;
	}
	*kept = operand;
	parent->height = MAX(parent->height, operand.height + 1);
	**end = kept;
	*end = &kept->next;
}

static struct c_node apply(struct parser *p, struct c_node node, struct c_node *operands,
			   size_t count)
{
	bool is_constant = true;
	for (size_t i = 0; i < count; i++)
		is_constant &= operands[i].operation == C_CONSTANT;
	if (is_constant) {
		for (size_t i = 1; i < count; i++)
			operands[i - 1].next = &operands[i];
		node.first = operands;
		return constant(c_evaluate(&node, &(struct c_record){ .long_size = p->long_size }));
	}
	const struct c_node **end = &node.first;
	for (size_t i = 0; i < count; i++)
		append(p, &node, &end, operands[i]);
	return p->failed ? unknown() : node;
}

static struct c_node apply_binary(struct parser *p, enum c_operation operation, struct c_node left,
				  struct c_node right)
{
	return apply(p, (struct c_node){ operation }, (struct c_node[]){ left, right }, 2);
}

static char take_character(struct parser *p)
{
	if (*p->at != '\\' || !p->at[1])
		return *p->at++;
	char c = p->at[1];
	p->at += 2;
	return (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c == '0' ? 0 : c);
}

// Strings in a row are one. The result has a NUL after it.
static struct c_node parse_strings(struct parser *p)
{
	CLEANUP(text_free) struct text text = { 0 };
	while (*p->at == '"') {
		for (p->at++; *p->at && *p->at != '"';)
			text_add_char(&text, take_character(p));
		expect(p, "\"");
	}
	char *kept =
		text_string(&text) ? arena_copy(p->arena, text_string(&text), text.size) : NULL;
	if (!kept)
		return fail(p);
	return constant(
		(struct c_value){ VALUE_ARRAY, { 1 }, .array = { (uint8_t *)kept, text.size } });
}

static struct c_node parse_character(struct parser *p)
{
	if (!*++p->at)
		return fail(p);
	char c = take_character(p);
	expect(p, "'");
	return integer(c);
}

// A literal has the first type that holds it, of those that its base and suffix allow.
static struct c_node parse_number(struct parser *p)
{
	char *end;
	uint64_t number = strtoull(p->at, &end, 0);
	bool is_decimal = *p->at != '0', is_unsigned = false;
	unsigned longs = 0;
	for (; *end && strchr("uUlL", *end); end++) {
		is_unsigned |= tolower(*end) == 'u';
		longs += tolower(*end) == 'l';
	}
	advance(p, end - p->at);
	uint8_t size = longs > 1 ? 8 : longs ? p->long_size : 4;
	if (number > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX))
		size = 8;
	return constant(c_number(
		number, (struct c_type){ size, !is_unsigned && !(number >> (8 * size - 1)) }));
}

static struct c_type type_of(const struct tracepoint_field *field, uint8_t long_size)
{
	if (!field->is_array)
		return (struct c_type){ field->size <= 8 ? field->size : 0, field->is_signed };
	const char *text = field->declaration;
	if (strchr(text, '*'))
		return (struct c_type){ long_size };
	size_t size = strcspn(text, "[");
	uint64_t count = text[size] ? strtoull(text + size + 1, NULL, 10) : 0;
	struct c_type type = c_type_named((struct bytes){ (const uint8_t *)text, size }, long_size);
	if (!type.size && count && field->size / count <= 8)
		type = (struct c_type){ field->size / count, field->is_signed };
	return type;
}

static struct c_node parse_field(struct parser *p)
{
	// In the kernel, the common fields are members of `ent`.
	const char *prefix = accept(p, "ent.") ? "common_" : "";
	vec_for_each(field, &p->format->fields)
		if (starts_with(field->name, prefix) &&
		    accept_word(p, field->name + strlen(prefix)))
			return (struct c_node){ C_FIELD, .value.type = type_of(field, p->long_size),
						.field = field };
	return fail(p);
}

// Takes a type and the bracket that closes it, if those are next, and makes the cast to it.
static bool accept_type(struct parser *p, struct c_node *cast)
{
	struct parser rest = *p;
	unsigned words = 0, stars = 0;
	for (; word_size(rest.at) && !isdigit((uint8_t)*rest.at); words++)
		advance(&rest, word_size(rest.at));
	struct bytes name = { (const uint8_t *)p->at, rest.at - p->at };
	while (accept(&rest, "*"))
		stars++;
	if (!words || !accept(&rest, ")"))
		return false;
	struct c_type type = c_type_named(name, p->long_size);
	// One unknown word is a type only if an operand follows it.
	if (words == 1 && !stars && !type.size && !word_size(rest.at) && *rest.at != '(' &&
	    *rest.at != '~')
		return false;
	*cast = (struct c_node){ stars ? C_POINTER_CAST : C_CAST,
				 .value.type = stars > 1 ? (struct c_type){ p->long_size } : type };
	if (!stars && name.size == strlen("bool") && starts_with(p->at, "bool"))
		cast->operation = C_UNEQUAL;
	*p = rest;
	return true;
}

static struct c_node parse_expression(struct parser *p);
static struct c_node parse_unary(struct parser *p);

static void parse_table(struct parser *p, struct c_node *call, const struct c_node ***end)
{
	while (accept(p, ",") && accept(p, "{")) {
		if (accept(p, "}"))
			continue;
		append(p, call, end, parse_expression(p));
		expect(p, ",");
		append(p, call, end, parse_expression(p));
		expect(p, "}");
	}
}

static struct c_node parse_call(struct parser *p, const struct function *function)
{
	struct c_node call = { function->operation };
	const struct c_node **end = &call.first;
	for (const char *kind = function->arguments; *kind; kind++) {
		if (*kind == 't') {
			parse_table(p, &call, &end);
			break;
		}
		expect(p, kind == function->arguments ? "(" : ",");
		append(p, &call, &end, *kind == 'f' ? parse_field(p) : parse_expression(p));
	}
	expect(p, ")");
	if (p->failed || !call.first)
		return unknown();
	if (call.operation == C_FIELD_SIZE)
		call.field = call.first->field;
	if (call.operation == C_POINTER_CAST)
		call.value.type = call.first->value.type;
	return call;
}

static struct c_node parse_sizeof(struct parser *p)
{
	struct c_node cast;
	expect(p, "(");
	if (!accept_type(p, &cast))
		return fail(p);
	uint8_t size = cast.operation == C_POINTER_CAST ? p->long_size : cast.value.type.size;
	return size ? constant(c_number(size, (struct c_type){ p->long_size })) : unknown();
}

static struct c_node parse_primary(struct parser *p)
{
	if (accept(p, "REC->") || accept(p, "(REC)->"))
		return parse_field(p);
	if (accept(p, "(")) {
		struct c_node node;
		if (accept_type(p, &node))
			return apply(p, node, (struct c_node[]){ parse_unary(p), integer(0) },
				     node.operation == C_UNEQUAL ? 2 : 1);
		node = parse_expression(p);
		expect(p, ")");
		return node;
	}
	if (*p->at == '"')
		return parse_strings(p);
	if (*p->at == '\'')
		return parse_character(p);
	if (isdigit((uint8_t)*p->at))
		return parse_number(p);
	if (accept_word(p, "sizeof"))
		return parse_sizeof(p);
	if (accept_word(p, "true"))
		return integer(1);
	if (accept_word(p, "false") || accept_word(p, "NULL"))
		return integer(0);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (accept_word(p, functions[i].name))
			return parse_call(p, &functions[i]);
	if (!word_size(p->at))
		return fail(p);
	advance(p, word_size(p->at)); // This is one of the kernel's variables or enumerators.
	return unknown();
}

static struct c_node parse_postfix(struct parser *p)
{
	struct c_node node = parse_primary(p);
	while (accept(p, "[")) {
		node = apply_binary(p, C_INDEX, node, parse_expression(p));
		expect(p, "]");
	}
	return node;
}

// Each unary operator is a binary one with a constant.
static struct c_node parse_unary(struct parser *p)
{
	static const struct {
		const char *token;
		enum c_operation operation;
		int operand;
	} unary[] = { { "!", C_EQUAL, 0 },
		      { "~", C_XOR, -1 },
		      { "-", C_MULTIPLY, -1 },
		      { "+", C_ADD, 0 },
		      { "*", C_INDEX, 0 } };
	if (++p->depth > MAX_DEPTH)
		return fail(p);
	size_t i = 0;
	while (i < ARRAY_SIZE(unary) && !accept(p, unary[i].token))
		i++;
	struct c_node node = i < ARRAY_SIZE(unary)
				     ? apply_binary(p, unary[i].operation, parse_unary(p),
						    integer(unary[i].operand))
				     : parse_postfix(p);
	p->depth--;
	return node;
}

static struct c_node parse_binary(struct parser *p, int min_precedence)
{
	for (struct c_node left = parse_unary(p);;) {
		size_t i = 0;
		while (i < ARRAY_SIZE(operators) && !starts_with(p->at, operators[i].token))
			i++;
		if (i == ARRAY_SIZE(operators) || operators[i].precedence < min_precedence)
			return left;
		expect(p, operators[i].token);
		p->depth++;
		left = apply_binary(p, i, left, parse_binary(p, operators[i].precedence + 1));
		p->depth--;
	}
}

static struct c_node parse_expression(struct parser *p)
{
	struct c_node operands[3] = { parse_binary(p, 0) };
	if (!accept(p, "?"))
		return operands[0];
	p->depth++;
	operands[1] = parse_expression(p);
	expect(p, ":");
	operands[2] = parse_expression(p);
	p->depth--;
	return apply(p, (struct c_node){ C_CONDITIONAL }, operands, 3);
}

const struct c_node *c_parse_printing(const struct tracepoint_format *format, uint8_t long_size,
				      struct arena *arena)
{
	struct parser p = { format, arena, format->printing, .long_size = long_size };
	if (!p.at || *p.at != '"' || strlen(p.at) > MAX_PRINTING_SIZE)
		return NULL;
	struct c_node list = { 0 };
	const struct c_node **end = &list.first;
	append(&p, &list, &end, parse_strings(&p));
	while (accept(&p, ","))
		append(&p, &list, &end, parse_expression(&p));
	return p.failed || *p.at ? NULL : list.first;
}
