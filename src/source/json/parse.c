// Building the tree from YAJL's callbacks. YAJL's own tree has no offsets and no bound on nesting,
// and takes several allocations for each number.
#include <yajl/yajl_parse.h>

#include "base/limits.h"
#include "base/lines.h"
#include "source/json/dom.h"

#define MAX_NESTING 128
#define MAX_NUMBER_LENGTH 1024

struct parser {
	struct dom *dom;
	yajl_handle yajl;
	size_t start; // The text starts here, after any byte order mark.
	// These are the open arrays and objects, each followed by the items that it has so far.
	VEC(struct dom_value) pending;
	size_t open[MAX_NESTING], depth;
};

static struct bytes without_mark(struct bytes text)
{
	return bytes_from(text, bytes_start_with(text, "\xef\xbb\xbf", 3) ? 3 : 0);
}

static void skip_white_space(struct cursor *c)
{
	while (c->left && (is_blank(*c->at) || *c->at == '\r' || *c->at == '\n'))
		cursor_skip(c, 1);
}

bool dom_recognises(struct bytes head)
{
	struct cursor c = cursor_over(without_mark(head), false);
	skip_white_space(&c);
	bool is_opened = take_if_next(&c, "{");
	skip_white_space(&c);
	// A folded stack can start with a brace too, as PHP's "{main}" does.
	return c.left ? is_opened && (*c.at == '"' || *c.at == '}')
		      : is_opened || head.size == INPUT_HEAD_SIZE;
}

// This is just after the token that was read last.
static size_t offset_of(const struct parser *parser)
{
	return parser->start + yajl_get_bytes_consumed(parser->yajl);
}

static int add(struct parser *parser, struct dom_value value, size_t length)
{
	value.offset = offset_of(parser) - MIN(length, offset_of(parser));
	return dom_allocated(parser->dom, vec_push(&parser->pending, value));
}

static int refuse(struct parser *parser, const char *format, int limit)
{
	parser->dom->error = input_error(parser->dom->input, offset_of(parser), format, limit);
	return false;
}

static int on_null(void *parser)
{
	return add(parser, (struct dom_value){ .kind = DOM_NULL }, strlen("null"));
}

static int on_boolean(void *parser, int is_true)
{
	return add(parser, (struct dom_value){ .kind = DOM_BOOLEAN },
		   strlen(is_true ? "true" : "false"));
}

// The text is parsed in one piece, so `digits` points into the file.
static int on_number(void *parser, const char *digits, size_t length)
{
	if (length > MAX_NUMBER_LENGTH)
		return refuse(parser, "a number has more than %d characters", MAX_NUMBER_LENGTH);
	return add(parser,
		   (struct dom_value){
			   .kind = DOM_NUMBER, .size = length, .digits = (const uint8_t *)digits },
		   length);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
	struct parser *parser = context;
	struct bytes kept = { text, strnlen((const char *)text, MIN(length, LIMIT_NAME_LENGTH)) };
	const char *string = input_keep_string(parser->dom->input, kept);
	return dom_allocated(parser->dom, *string || !kept.size) &&
	       add(parser, (struct dom_value){ .kind = DOM_STRING, .string = string }, length + 2);
}

static int on_open(struct parser *parser, enum dom_kind kind)
{
	if (parser->depth == MAX_NESTING)
		return refuse(parser, "the JSON is nested more than %d deep", MAX_NESTING);
	parser->open[parser->depth++] = parser->pending.count;
	return add(parser, (struct dom_value){ .kind = kind }, 1);
}

static int on_object(void *parser)
{
	return on_open(parser, DOM_OBJECT);
}

static int on_array(void *parser)
{
	return on_open(parser, DOM_ARRAY);
}

static int on_close(void *context)
{
	struct parser *parser = context;
	size_t index = parser->open[--parser->depth], count = parser->pending.count - index - 1;
	struct dom_value *value = &parser->pending.at[index];
	parser->pending.count = index + 1;
	if (!count)
		return true;
	void *items = arena_alloc(&parser->dom->arena, count * sizeof *value);
	if (!dom_allocated(parser->dom, items))
		return false;
	value->items = memcpy(items, value + 1, count * sizeof *value);
	value->size = count;
	return true;
}

static struct unspool_error *syntax_error(const struct parser *parser)
{
	char *cause = (char *)yajl_get_error(parser->yajl, false, NULL, 0);
	TRY_ALLOC(cause);
	struct unspool_error *error =
		input_error(parser->dom->input, offset_of(parser), "not valid JSON: %.*s",
			    (int)strcspn(cause, "\n"), cause);
	yajl_free_error(parser->yajl, (unsigned char *)cause);
	return error;
}

void dom_parse(struct dom *dom)
{
	static const yajl_callbacks callbacks = {
		.yajl_null = on_null,
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_object,
		.yajl_map_key = on_string,
		.yajl_end_map = on_close,
		.yajl_start_array = on_array,
		.yajl_end_array = on_close,
	};
	struct bytes file = dom->input->stream.file.bytes, text = without_mark(file);
	if (file.size > LIMIT_TEXT_FILE_SIZE) {
		dom->error = input_error(dom->input, 0, "JSON of more than 1 GiB is not read");
		return;
	}
	struct parser parser = { dom, .start = file.size - text.size };
	parser.yajl = yajl_alloc(&callbacks, NULL, &parser);
	if (!dom_allocated(dom, parser.yajl))
		return;
	if (yajl_parse(parser.yajl, text.at, text.size) != yajl_status_ok)
		dom->error = dom->error ? dom->error : syntax_error(&parser);
	else if (parser.depth || !parser.pending.count)
		dom->error = input_error(dom->input, file.size, "the JSON is cut short");
	else
		dom->root = (struct dom_node){ parser.pending.at[0], "profile" };
	yajl_free(parser.yajl);
	vec_free(&parser.pending);
}
