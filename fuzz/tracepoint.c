// A tracepoint's description and, after a NUL, a record that is printed by it.
#include "fuzz.h"
#include "source/tracepoint/printer.h"

static const char *name_function(void *context, uint64_t *address)
{
	(void)context;
	*address &= ~UINT64_C(0xff);
	return *address ? "function" : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *end = size ? memchr(data, 0, size) : NULL;
	if (!end)
		return 0;
	struct bytes description = { data, end - data };
	struct c_record record = { { end + 1, size - description.size - 1 },
				   size & 1,
				   size & 2 ? 4 : 8 };
	struct tracepoint_printer printer = { name_function };
	struct tracepoint_format format;
	struct arena arena = { 0 };
	struct text line = { 0 };
	if (tracepoint_format_parse(&format, description, &arena) &&
	    tracepoint_format_fits(&format, record.raw, record.swap) &&
	    printer_add_strings(&printer, description)) {
		const struct c_node *printing = c_parse_printing(&format, record.long_size, &arena);
		if (!printing || !printer_print(&printer, printing, &record, &line))
			tracepoint_format_print(&format, record.raw, record.swap, &line);
		fuzz_show(text_string(&line));
	}
	vec_free(&format.fields);
	printer_free(&printer);
	text_free(&line);
	arena_free(&arena);
	return 0;
}
