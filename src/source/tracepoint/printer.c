#include "source/tracepoint/printer.h"

#if HAVE_TRACEEVENT

#include <event-parse.h>
#include <pthread.h>

#include "base/lines.h"

// The parser recurses for each bracket and each operator.
#define MAX_PRINTING_SIZE (32 * KIB)
// Characters between a % and its conversion. This bounds its width.
#define MAX_MODIFIERS 6
// A record is copied to a buffer so large that no 16-bit offset and count can reach past it.
#define RECORD_ROOM MIB

struct tracepoint_printer {
	struct tep_handle *handle;
	struct printer_setup setup;
	struct trace_seq line;
	uint8_t *record;
	int format_count;
	struct arena formats;
};

struct printed_format {
	struct tep_event *event;
	bool is_always_safe; // whatever the record holds
};

// libtraceevent's parser keeps its state in global variables.
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

static char *name_function(void *context, unsigned long long *address, char **module)
{
	const struct printer_setup *setup = context;
	uint64_t start = *address;
	const char *name = setup->namer(setup->context, &start);
	*address = start;
	*module = NULL;
	return (char *)name;
}

static void add_kernel_strings(struct tep_handle *handle, struct bytes table)
{
	CLEANUP(text_free) struct text string = { 0 };
	struct lines lines = lines_over(table);
	for (struct cursor line; lines_next(&lines, &line);) {
		uint64_t address = take_hex(&line);
		take_word(&line);
		string.size = 0;
		// The library takes off the quotes and a final "\n" without looking at the length.
		if (line.failed || line.left < 4 || memchr(line.at, 0, line.left))
			continue;
		text_add(&string, line.at, line.left);
		if (text_string(&string))
			tep_register_print_string(handle, string.at, address);
	}
}

struct tracepoint_printer *printer_new(const struct printer_setup *setup)
{
	struct tracepoint_printer *printer = NEW(struct tracepoint_printer);
	if (!printer)
		return NULL;
	printer->setup = *setup;
	trace_seq_init(&printer->line);
	printer->record = NEW_ARRAY(uint8_t, RECORD_ROOM);
	struct tep_handle *handle = printer->handle = tep_alloc();
	if (!handle || !printer->record ||
	    tep_set_function_resolver(handle, name_function, &printer->setup)) {
		memory_note_failure();
		printer_free(printer);
		return NULL;
	}
	tep_set_file_bigendian(handle, setup->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_local_bigendian(handle, HOST_IS_BIG_ENDIAN ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(handle, setup->long_size);
	add_kernel_strings(handle, setup->kernel_strings);
	return printer;
}

void printer_free(struct tracepoint_printer *printer)
{
	if (!printer)
		return;
	tep_free(printer->handle);
	trace_seq_destroy(&printer->line);
	arena_free(&printer->formats);
	free(printer->record);
	free(printer);
}

// What follows says whether printing one record would stay in bounds and not divide by zero.

struct value_range {
	uint64_t least, most;
};

struct vetting {
	struct tep_event *event;
	const uint8_t *record; // NULL stands for any
};

static struct value_range range_of(const struct vetting *vetting, const struct tep_print_arg *arg)
{
	struct tep_format_field *field;
	unsigned long long value;
	switch (arg->type) {
	case TEP_PRINT_ATOM:
		value = strtoull(arg->atom.atom, NULL, 0);
		return (struct value_range){ value, value };
	case TEP_PRINT_FIELD:
		field = tep_find_any_field(vetting->event, arg->field.name);
		if (field && vetting->record &&
		    tep_read_number_field(field, vetting->record, &value) == 0)
			return (struct value_range){ value, value };
		break;
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return (struct value_range){ 0, UINT16_MAX };
	case TEP_PRINT_OP:
		if (same_string(arg->op.op, "/") || same_string(arg->op.op, ">>"))
			return (struct value_range){ 0, range_of(vetting, arg->op.left).most };
		break;
	default:
		break;
	}
	return (struct value_range){ 0, UINT64_MAX };
}

static bool is_safe(const struct vetting *vetting, const struct tep_print_arg *arg);

static bool is_at_most(const struct vetting *vetting, const struct tep_print_arg *arg,
		       uint64_t most)
{
	return is_safe(vetting, arg) && range_of(vetting, arg).most <= most;
}

static bool is_safe_array(const struct vetting *vetting, const struct tep_print_arg *items,
			  const struct tep_print_arg *count)
{
	return is_safe(vetting, items) && is_at_most(vetting, count, UINT16_MAX) &&
	       (items->type == TEP_PRINT_FIELD || items->type == TEP_PRINT_DYNAMIC_ARRAY);
}

static bool is_safe_operation(const struct vetting *vetting, const struct tep_print_arg_op *op)
{
	if (!op->op || !is_safe(vetting, op->left) || !is_safe(vetting, op->right))
		return false;
	if (op->op[0] == '/' || op->op[0] == '%')
		return range_of(vetting, op->right).least;
	if (op->op[0] == '[')
		return range_of(vetting, op->right).most <= UINT8_MAX;
	return op->op[0] != '?' || op->right->type == TEP_PRINT_OP;
}

static bool is_safe(const struct vetting *vetting, const struct tep_print_arg *arg)
{
	if (!arg)
		return false;
	switch (arg->type) {
	case TEP_PRINT_NULL:
		return true;
	case TEP_PRINT_ATOM:
		return arg->atom.atom;
	case TEP_PRINT_FIELD:
		return arg->field.name && tep_find_any_field(vetting->event, arg->field.name);
	case TEP_PRINT_STRING:
		return arg->string.string;
	case TEP_PRINT_BITMASK:
	case TEP_PRINT_CPUMASK:
		return arg->bitmask.bitmask &&
		       tep_find_any_field(vetting->event, arg->bitmask.bitmask);
	case TEP_PRINT_DYNAMIC_ARRAY:
	case TEP_PRINT_DYNAMIC_ARRAY_LEN:
		return arg->dynarray.field;
	case TEP_PRINT_OP:
		return is_safe_operation(vetting, &arg->op);
	case TEP_PRINT_TYPE:
		return arg->typecast.type && is_safe(vetting, arg->typecast.item);
	case TEP_PRINT_FLAGS:
		return is_safe(vetting, arg->flags.field);
	case TEP_PRINT_SYMBOL:
		return is_safe(vetting, arg->symbol.field);
	case TEP_PRINT_HEX:
	case TEP_PRINT_HEX_STR:
		return is_safe_array(vetting, arg->hex.field, arg->hex.size);
	case TEP_PRINT_INT_ARRAY:
		return is_safe_array(vetting, arg->int_array.field, arg->int_array.count) &&
		       is_safe(vetting, arg->int_array.el_size);
	default:
		return false;
	}
}

// The library hands each conversion to printf. After one that it does not know, such as %c, it
// would print every value under the wrong label.
static bool is_safe_to_print(const struct vetting *vetting)
{
	const struct tep_print_arg *arg = vetting->event->print_fmt.args;
	const char *format = vetting->event->print_fmt.format;
	if (strstr(format, "\\%"))
		return false;
	for (const char *at = format; (at = strchr(at, '%')); at++) {
		if (*++at == '%')
			continue;
		size_t length = strspn(at, "#-.0123456789*hlLzZ");
		if (length > MAX_MODIFIERS || !at[length] || !strchr("diouxXsp", at[length]))
			return false;
		if (memchr(at, '*', length)) {
			if (!is_at_most(vetting, arg, UINT16_MAX))
				return false;
			arg = arg->next;
		}
		if (!is_safe(vetting, arg))
			return false;
		arg = arg->next;
	}
	return true;
}

static const char *described(const struct tracepoint_format *format, int id, struct text *text)
{
	text_format(text, "name: event\nID: %d\nformat:\n", id);
	for (size_t i = 0; i < format->fields.count; i++) {
		const struct tracepoint_field *field = &format->fields.at[i];
		text_format(text, "%s\tfield:%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n",
			    i == format->common_count ? "\n" : "", field->declaration,
			    (unsigned)field->offset, (unsigned)field->size, field->is_signed);
	}
	text_format(text, "%s\nprint fmt: %s",
		    format->common_count == format->fields.count ? "\n" : "", format->printing);
	return text_string(text);
}

struct printed_format *printer_add_format(struct tracepoint_printer *printer,
					  const struct tracepoint_format *format)
{
	CLEANUP(text_free) struct text text = { 0 };
	struct tep_event *event = NULL;
	const struct tracepoint_field *first = format->fields.at;
	bool starts_with_id = same_string(first->name, "common_type") && !first->offset &&
			      first->size == sizeof(uint16_t) && format->common_count;
	if (!starts_with_id || printer->format_count == UINT16_MAX ||
	    !tracepoint_syntax_is_plain(format) || strlen(format->printing) > MAX_PRINTING_SIZE ||
	    !described(format, ++printer->format_count, &text))
		return NULL;
	pthread_mutex_lock(&parser_lock);
	enum tep_errno failure =
		tep_parse_format(printer->handle, &event, text.at, text.size, "any");
	pthread_mutex_unlock(&parser_lock);
	bool is_parsed = !failure && event && !(event->flags & TEP_EVENT_FL_FAILED) &&
			 event->print_fmt.format;
	struct printed_format *printed =
		is_parsed ? ARENA_NEW(&printer->formats, struct printed_format) : NULL;
	if (printed)
		*printed = (struct printed_format){ event,
						    is_safe_to_print(&(struct vetting){ event }) };
	return printed;
}

bool printer_print(struct tracepoint_printer *printer, struct printed_format *format,
		   struct bytes raw, struct text *out)
{
	struct vetting vetting = { format->event, printer->record };
	// The library finds the format by the record's first field, which we have numbered anew.
	uint16_t id = (uint16_t)vetting.event->id;
	if (raw.size < sizeof id || raw.size > UINT16_MAX)
		return false;
	id = printer->setup.big_endian == HOST_IS_BIG_ENDIAN ? id : __builtin_bswap16(id);
	memcpy(printer->record, raw.at, raw.size);
	memcpy(printer->record, &id, sizeof id);
	bool is_printed = format->is_always_safe || is_safe_to_print(&vetting);
	if (is_printed) {
		struct tep_record record = { .data = printer->record, .size = (int)raw.size };
		trace_seq_reset(&printer->line);
		tep_print_event(printer->handle, &printer->line, &record, "%s", TEP_PRINT_INFO);
		is_printed = printer->line.state == TRACE_SEQ__GOOD;
	}
	if (is_printed && printer->line.len)
		text_add(out, printer->line.buffer, printer->line.len);
	memset(printer->record, 0, raw.size);
	return is_printed;
}

#else

struct tracepoint_printer *printer_new(const struct printer_setup *setup)
{
	(void)setup;
	return NULL;
}

void printer_free(struct tracepoint_printer *printer)
{
	(void)printer;
}

struct printed_format *printer_add_format(struct tracepoint_printer *printer,
					  const struct tracepoint_format *format)
{
	(void)printer, (void)format;
	return NULL;
}

bool printer_print(struct tracepoint_printer *printer, struct printed_format *format,
		   struct bytes raw, struct text *out)
{
	(void)printer, (void)format, (void)raw, (void)out;
	return false;
}

#endif
