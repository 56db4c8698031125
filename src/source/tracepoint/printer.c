#include "source/tracepoint/printer.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/lines.h"

// This counts all the text that is made for one record, even if a precision then cuts it.
#define MAX_LINE_SIZE (64 * KIB)

struct conversion {
	bool is_left_aligned, is_zero_padded, is_alternate;
	const char *plus; // This goes before a signed number that is not negative.
	int64_t width;
	int64_t precision; // It is negative if there is none.
	uint8_t size;
	char letter, extension[8];
};

struct printing {
	struct tracepoint_printer *printer;
	const struct c_record *record;
	const char *at;
	const struct c_node *argument;
};

static const struct kernel_string *find_string(const struct tracepoint_printer *printer,
					       uint64_t address)
{
	table_for_each_match(index, &printer->string_table, hash_u64(address))
		if (printer->strings.at[index].address == address)
			return &printer->strings.at[index];
	return NULL;
}

bool printer_add_strings(struct tracepoint_printer *printer, struct bytes text)
{
	struct lines lines = lines_over(text);
	for (struct cursor line; lines_next(&lines, &line);) {
		struct kernel_string string = { take_hex(&line) };
		if (!take_if_next(&line, ": \"") || !line.left ||
		    find_string(printer, string.address))
			continue;
		string.text = take_bytes(&line, line.left - 1);
		if (bytes_start_with(bytes_from(string.text, string.text.size - 2), "\\n", 2))
			string.text.size -= 2;
		if (table_push(&printer->string_table, hash_u64(string.address), &printer->strings,
			       string) == NONE)
			return false;
	}
	return true;
}

void printer_free(struct tracepoint_printer *printer)
{
	vec_free(&printer->strings);
	table_free(&printer->string_table);
	text_free(&printer->item);
}

static struct c_value take_argument(struct printing *p)
{
	const struct c_node *argument = p->argument;
	if (!argument)
		return (struct c_value){ VALUE_UNKNOWN };
	p->argument = argument->next;
	return c_evaluate(argument, p->record);
}

// Takes a width or a precision. One that cannot be worked out is too large.
static int64_t take_count(struct printing *p)
{
	if (*p->at == '*') {
		p->at++;
		struct c_value count = take_argument(p);
		return count.kind == VALUE_NUMBER ? (int32_t)count.number : INT32_MAX;
	}
	int64_t count = 0;
	for (; isdigit((uint8_t)*p->at); p->at++)
		count = MIN(10 * count + (*p->at - '0'), INT32_MAX);
	return count;
}

static uint8_t take_size(struct printing *p)
{
	const char *at = p->at;
	size_t length = strspn(at, "hlLzZtj");
	p->at += length;
	if (!length)
		return 4;
	if (*at == 'h')
		return length > 1 ? 1 : 2;
	return length > 1 || *at == 'L' || *at == 'j' ? 8 : p->record->long_size;
}

static bool take_conversion(struct printing *p, struct conversion *c)
{
	const char *flags = p->at;
	size_t count = strspn(flags, "-0#+ ");
	p->at += count;
	*c = (struct conversion){
		.is_left_aligned = memchr(flags, '-', count),
		.is_zero_padded = memchr(flags, '0', count),
		.is_alternate = memchr(flags, '#', count),
		.plus = memchr(flags, '+', count)   ? "+"
			: memchr(flags, ' ', count) ? " "
						    : "",
		.width = take_count(p),
		.precision = -1,
	};
	c->is_left_aligned |= c->width < 0;
	c->width = llabs(c->width);
	if (*p->at == '.') {
		p->at++;
		c->precision = take_count(p);
	}
	c->size = take_size(p);
	if (!*p->at)
		return false;
	c->letter = *p->at++;
	for (size_t i = 0; c->letter == 'p' && isascii(*p->at) && isalnum(*p->at); p->at++)
		if (i + 1 < sizeof c->extension)
			c->extension[i++] = *p->at;
	return c->width <= (int64_t)MAX_LINE_SIZE && c->precision <= (int64_t)MAX_LINE_SIZE;
}

static void print_integer(const struct conversion *c, uint64_t number, struct text *out)
{
	bool is_signed = c->letter == 'd' || c->letter == 'i';
	number = c_number(number, (struct c_type){ c->size, is_signed }).number;
	const char *prefix = is_signed ? c->plus : "";
	if (is_signed && (int64_t)number < 0) {
		prefix = "-";
		number = -number;
	}
	unsigned base = c->letter == 'o' ? 8 : tolower(c->letter) == 'x' ? 16 : 10;
	if (c->is_alternate && number && base != 10)
		prefix = base == 8 ? "0" : c->letter == 'x' ? "0x" : "0X";
	char digits[24], *end = digits + sizeof digits, *first = end;
	do
		*--first =
			(c->letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[number % base];
	while (number /= base);
	int64_t count = c->precision;
	if (c->is_zero_padded && !c->is_left_aligned)
		count = MAX(count, c->width - (int64_t)strlen(prefix));
	text_add_string(out, prefix);
	text_add_repeated(out, '0', MAX(count - (end - first), 0));
	text_add(out, first, end - first);
}

static bool print_string(const struct printing *p, struct c_value value, struct text *out)
{
	if (value.kind == VALUE_HELPER)
		return c_print_helper(value.helper, p->record, out);
	if (value.kind == VALUE_ARRAY) {
		const char *text = (const char *)value.array.at;
		text_add(out, text, strnlen(text, value.array.size));
	} else if (value.kind == VALUE_NUMBER) {
		const struct kernel_string *string = find_string(p->printer, value.number);
		if (string)
			text_add(out, string->text.at, string->text.size);
		else
			text_add_hex(out, value.number);
	}
	return value.kind != VALUE_UNKNOWN;
}

static bool print_address(const struct printing *p, char style, uint64_t address, struct text *out)
{
	bool is_code = style && strchr("SsFfB", style);
	uint64_t start = address;
	const char *name = is_code ? p->printer->namer(p->printer->context, &start) : NULL;
	if (name) {
		text_add_string(out, name);
		if (isupper(style))
			text_format(out, "+0x%" PRIx64, address - start);
	} else if (address || is_code) {
		text_format(out, "0x%" PRIx64, address);
	} else {
		text_add_string(out, "(nil)");
	}
	return true;
}

static bool print_pointer(const struct printing *p, struct conversion *c, struct c_value value,
			  struct text *out)
{
	if (value.kind == VALUE_NUMBER)
		return print_address(p, *c->extension, value.number, out);
	// The address of a page, for one, depends on a variable of the kernel. The rest of such a
	// line is still worth having.
	if (!*c->extension) {
		text_add_char(out, '?');
		return true;
	}
	if (value.kind != VALUE_ARRAY)
		return false;
	if (*c->extension != 'b')
		return c_print_pointee(c->extension, value.array, p->record->swap, out);
	uint64_t bits = c->width;
	c->width = 0;
	return c_print_bits(value.array, bits, c->extension[1] == 'l', p->record, out);
}

static bool print_argument(struct printing *p, struct conversion *c, struct text *out)
{
	if (!p->argument)
		return false;
	struct c_value value = take_argument(p);
	if (c->letter == 's')
		return print_string(p, value, out);
	if (c->letter == 'p')
		return print_pointer(p, c, value, out);
	if (value.kind != VALUE_NUMBER || !strchr("cdiouxX", c->letter))
		return false;
	if (c->letter != 'c')
		print_integer(c, value.number, out);
	else if ((char)value.number)
		text_add_char(out, (char)value.number);
	return true;
}

static void add_padded(const struct conversion *c, const struct text *item, struct text *out)
{
	size_t size = item->size;
	if (c->letter == 's' && c->precision >= 0)
		size = MIN(size, (size_t)c->precision);
	size_t padding = MAX((size_t)c->width, size) - size;
	text_add_repeated(out, ' ', c->is_left_aligned ? 0 : padding);
	if (size)
		text_add(out, item->at, size);
	text_add_repeated(out, ' ', c->is_left_aligned ? padding : 0);
}

bool printer_print(struct tracepoint_printer *printer, const struct c_node *printing,
		   const struct c_record *record, struct text *out)
{
	struct printing p = { printer, record, (const char *)printing->value.array.at,
			      printing->next };
	for (size_t made = 0; made <= MAX_LINE_SIZE;) {
		size_t plain = strcspn(p.at, "%");
		text_add(out, p.at, plain);
		p.at += plain;
		if (!*p.at++)
			return true;
		if (*p.at == '%') {
			text_add_char(out, *p.at++);
			continue;
		}
		struct conversion c;
		printer->item.size = 0;
		if (!take_conversion(&p, &c) || !print_argument(&p, &c, &printer->item))
			return false;
		add_padded(&c, &printer->item, out);
		made += MAX(printer->item.size, (size_t)c.width);
	}
	return false;
}
