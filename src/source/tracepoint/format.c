#include "source/tracepoint/format.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/lines.h"

#define MAX_FIELDS 256

static bool take_prefix(struct cursor *line, const char *prefix)
{
	if (!bytes_start_with(cursor_rest(line), prefix, strlen(prefix)))
		return false;
	cursor_skip(line, strlen(prefix));
	while (line->left && is_blank(*line->at))
		cursor_skip(line, 1);
	return true;
}

uint64_t tracepoint_format_id(struct bytes description)
{
	struct lines lines = lines_over(description);
	for (struct cursor line; lines_next(&lines, &line);)
		if (take_prefix(&line, "ID:"))
			return take_decimal(&line);
	return 0;
}

static bool is_name_character(char c)
{
	return isascii(c) && (isalnum(c) || c == '_');
}

// The name is the last word before any brackets at the end.
static bool split_declaration(struct tracepoint_field *field, struct arena *arena)
{
	const char *text = field->declaration, *end = text + strlen(text);
	if (end > text && end[-1] == ']' && !(end = strrchr(text, '[')))
		return false;
	const char *start = end;
	while (start > text && is_name_character(start[-1]))
		start--;
	field->place = starts_with(text, "__data_loc ")	 ? FIELD_LOCATED
		       : starts_with(text, "__rel_loc ") ? FIELD_RELATIVE
							 : FIELD_IN_PLACE;
	field->is_array = strchr(text, '[') || field->place != FIELD_IN_PLACE;
	field->is_text = field->is_array && strstr(text, "char") && !strchr(text, '*') &&
			 !strstr(text, "unsigned");
	return start > text && start < end && (field->name = arena_copy(arena, start, end - start));
}

// "field:char comm[16];	offset:8;	size:16;	signed:0;"
static bool parse_field(struct tracepoint_field *field, struct cursor line, struct arena *arena)
{
	const uint8_t *end = line.left ? memchr(line.at, ';', line.left) : NULL;
	if (!end)
		return false;
	struct bytes declaration = take_bytes(&line, end - line.at);
	if (!take_prefix(&line, ";") || !take_prefix(&line, "offset:"))
		return false;
	uint64_t offset = take_decimal(&line);
	if (!take_prefix(&line, ";") || !take_prefix(&line, "size:"))
		return false;
	uint64_t size = take_decimal(&line);
	*field = (struct tracepoint_field){
		.declaration = arena_copy(arena, declaration.at, declaration.size),
		.offset = (uint32_t)offset,
		.size = (uint32_t)size,
		.is_signed = take_prefix(&line, ";") && take_prefix(&line, "signed:1"),
	};
	return !line.failed && offset <= UINT16_MAX && size <= UINT16_MAX && field->declaration &&
	       split_declaration(field, arena) && (field->place == FIELD_IN_PLACE || size == 4);
}

bool tracepoint_format_parse(struct tracepoint_format *format, struct bytes description,
			     struct arena *arena)
{
	struct lines lines = lines_over(description);
	*format = (struct tracepoint_format){ .id = tracepoint_format_id(description) };
	for (struct cursor line; lines_next(&lines, &line);) {
		struct tracepoint_field field;
		if (take_prefix(&line, "print fmt:")) {
			// Its strings may hold newlines, so it runs to the end.
			size_t size = description.at + description.size - line.at;
			format->printing = arena_copy(arena, line.at, size);
			break;
		}
		if (!take_prefix(&line, "field:"))
			continue;
		if (format->fields.count == MAX_FIELDS || !parse_field(&field, line, arena) ||
		    !vec_push(&format->fields, field))
			return false;
		if (format->common_count + 1 == format->fields.count &&
		    starts_with(field.name, "common_"))
			format->common_count++;
	}
	return format->fields.count;
}

struct cursor tracepoint_field_contents(const struct tracepoint_field *field, struct bytes raw,
					bool swap)
{
	struct cursor c = cursor_at(raw, field->offset, swap);
	if (field->place == FIELD_IN_PLACE) // an array of no size takes the rest
		return take_cursor(&c, field->is_array && !field->size ? c.left : field->size);
	uint32_t place = take_u32(&c);
	size_t base = field->place == FIELD_RELATIVE ? field->offset + field->size : 0;
	if (!c.failed)
		c = cursor_at(raw, base + (place & UINT16_MAX), swap);
	return take_cursor(&c, place >> 16);
}

bool tracepoint_format_fits(const struct tracepoint_format *format, struct bytes raw, bool swap)
{
	vec_for_each(field, &format->fields)
		if (tracepoint_field_contents(field, raw, swap).failed)
			return false;
	return true;
}

void tracepoint_field_print(const struct tracepoint_field *field, struct bytes raw, bool swap,
			    struct text *out)
{
	struct cursor c = tracepoint_field_contents(field, raw, swap);
	unsigned size = c.left;
	if (field->is_text) {
		text_add(out, c.at, strnlen((const char *)c.at, size));
	} else if (field->is_array || (size != 1 && size != 2 && size != 4 && size != 8)) {
		while (c.left)
			text_format(out, "%02x", take_u8(&c));
	} else if (strchr(field->declaration, '*')) {
		text_format(out, "0x%" PRIx64, take_uint(&c, size));
	} else if (field->is_signed) {
		unsigned unused = 64 - 8 * size;
		text_format(out, "%" PRId64, (int64_t)(take_uint(&c, size) << unused) >> unused);
	} else {
		text_add_decimal(out, take_uint(&c, size));
	}
}

void tracepoint_format_print(const struct tracepoint_format *format, struct bytes raw, bool swap,
			     struct text *out)
{
	for (size_t i = format->common_count; i < format->fields.count; i++) {
		const struct tracepoint_field *field = &format->fields.at[i];
		text_format(out, "%s%s=", i > format->common_count ? " " : "", field->name);
		tracepoint_field_print(field, raw, swap, out);
	}
}
