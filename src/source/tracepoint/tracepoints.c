#include "source/tracepoint/tracepoints.h"

#include "base/table.h"
#include "source/tracepoint/printer.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

struct tracepoint {
	uint64_t id;
	struct bytes description;
	bool is_parsed, is_usable;
	struct tracepoint_format format;
	const struct c_node *printing; // NULL if its fields are just listed
};

struct tracepoints {
	bool swap;
	uint8_t long_size;
	VEC(struct tracepoint) all;
	struct table table;
	struct arena arena;
	struct tracepoint_printer printer;
	struct text line;
};

static struct tracepoint *find(const struct tracepoints *tracepoints, uint64_t id)
{
	table_for_each_match(index, &tracepoints->table, hash_u64(id))
		if (tracepoints->all.at[index].id == id)
			return &tracepoints->all.at[index];
	return NULL;
}

static void read_descriptions(struct tracepoints *tracepoints, struct cursor *c)
{
	for (uint32_t count = take_u32(c); count && !c->failed; count--) {
		struct tracepoint each = { .description = take_bytes(c, take_u64(c)) };
		each.id = tracepoint_format_id(each.description);
		if (each.id && !find(tracepoints, each.id) &&
		    table_push(&tracepoints->table, hash_u64(each.id), &tracepoints->all, each) ==
			    NONE)
			cursor_fail(c);
	}
}

// Returns the list of the kernel's constant strings, and leaves the cursor after that.
static struct bytes read_tracing_data(struct tracepoints *tracepoints, struct cursor *c)
{
	if (!bytes_start_with(take_bytes(c, strlen(TRACING_MAGIC)), TRACING_MAGIC,
			      strlen(TRACING_MAGIC)))
		return (struct bytes){ 0 };
	take_string(c); // the version
	bool big_endian = take_u8(c);
	tracepoints->long_size = take_u8(c) == 4 ? 4 : 8;
	c->swap = tracepoints->swap = big_endian != HOST_IS_BIG_ENDIAN;
	take_u32(c);		      // the page size
	for (int i = 0; i < 2; i++) { // how ftrace's own buffers are laid out
		take_string(c);
		cursor_skip(c, take_u64(c));
	}
	read_descriptions(tracepoints, c);
	for (uint32_t systems = take_u32(c); systems && !c->failed; systems--) {
		take_string(c);
		read_descriptions(tracepoints, c);
	}
	cursor_skip(c, take_u32(c)); // kallsyms, which perf leaves empty
	return take_bytes(c, take_u32(c));
}

struct bytes tracepoints_without_processes(struct bytes tracing_data)
{
	struct tracepoints unused = { 0 };
	struct cursor c = cursor_over(tracing_data, false);
	read_tracing_data(&unused, &c);
	vec_free(&unused.all);
	table_free(&unused.table);
	return (struct bytes){ tracing_data.at, c.at - tracing_data.at };
}

struct unspool_error *tracepoints_new(struct bytes tracing_data, kernel_namer *namer, void *context,
				      struct tracepoints **out)
{
	struct tracepoints *tracepoints = *out = NEW(struct tracepoints);
	TRY_ALLOC(tracepoints);
	tracepoints->printer = (struct tracepoint_printer){ namer, context };
	struct cursor c = cursor_over(tracing_data, false);
	struct bytes strings = read_tracing_data(tracepoints, &c);
	TRY_ALLOC(printer_add_strings(&tracepoints->printer, strings));
	return NULL;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	printer_free(&tracepoints->printer);
	vec_for_each(each, &tracepoints->all)
		vec_free(&each->format.fields);
	vec_free(&tracepoints->all);
	table_free(&tracepoints->table);
	arena_free(&tracepoints->arena);
	text_free(&tracepoints->line);
	free(tracepoints);
}

static void parse(struct tracepoints *tracepoints, struct tracepoint *tracepoint)
{
	tracepoint->is_parsed = true;
	tracepoint->is_usable = tracepoint_format_parse(
		&tracepoint->format, tracepoint->description, &tracepoints->arena);
	if (tracepoint->is_usable)
		tracepoint->printing = c_parse_printing(&tracepoint->format, tracepoints->long_size,
							&tracepoints->arena);
}

static struct tracepoint *find_fitting(struct tracepoints *tracepoints, uint64_t id,
				       struct bytes raw)
{
	struct tracepoint *tracepoint = find(tracepoints, id);
	if (tracepoint && !tracepoint->is_parsed)
		parse(tracepoints, tracepoint);
	bool fits = tracepoint && tracepoint->is_usable &&
		    tracepoint_format_fits(&tracepoint->format, raw, tracepoints->swap);
	return fits ? tracepoint : NULL;
}

bool tracepoints_label(struct tracepoints *tracepoints, uint64_t id, struct bytes raw,
		       struct strings *values, struct field_labels *labels)
{
	const struct tracepoint *tracepoint = find_fitting(tracepoints, id, raw);
	const struct tracepoint_format *format = tracepoint ? &tracepoint->format : NULL;
	struct text *line = &tracepoints->line;
	for (size_t i = format ? format->common_count : 0; format && i < format->fields.count;
	     i++) {
		line->size = 0;
		tracepoint_field_print(&format->fields.at[i], raw, tracepoints->swap, line);
		const char *value = text_string(line) ? strings_intern(values, line->at) : NULL;
		if (!value || !vec_push(labels, (struct label){ format->fields.at[i].name, value }))
			return false;
	}
	return true;
}

bool tracepoints_print(struct tracepoints *tracepoints, uint64_t id, struct bytes raw,
		       struct text *out)
{
	struct tracepoint *tracepoint = find_fitting(tracepoints, id, raw);
	struct text *line = &tracepoints->line;
	if (!tracepoint)
		return false;
	line->size = 0;
	struct c_record record = { raw, tracepoints->swap, tracepoints->long_size };
	if (!tracepoint->printing ||
	    !printer_print(&tracepoints->printer, tracepoint->printing, &record, line)) {
		line->size = 0;
		tracepoint_format_print(&tracepoint->format, raw, tracepoints->swap, line);
	}
	if (line->size && line->at[line->size - 1] == '\n')
		line->size--;
	if (text_string(line))
		text_add_printable(out, line->at);
	return true;
}
