// Printing tracepoints as the kernel would, through libtraceevent. That library trusts both the
// description and the record, so this checks what it is given.
#pragma once

#include "source/tracepoint/format.h"
#include "source/tracepoint/tracepoints.h"

struct printer_setup {
	bool big_endian;
	uint8_t long_size;
	struct bytes kernel_strings; // lines of: 0xADDRESS : "TEXT"
	kernel_namer *namer;
	void *context;
};

struct tracepoint_printer;
struct printed_format;

// NULL in a build without libtraceevent, or if memory ran out.
struct tracepoint_printer *printer_new(const struct printer_setup *setup);
// Accepts NULL.
void printer_free(struct tracepoint_printer *printer);

// NULL if the library cannot print it, or cannot be trusted to. The printer owns the result.
struct printed_format *printer_add_format(struct tracepoint_printer *printer,
					  const struct tracepoint_format *format);
// `raw` fits the format. False if nothing was added.
bool printer_print(struct tracepoint_printer *printer, struct printed_format *format,
		   struct bytes raw, struct text *out);

// syntax.c

// Whether the library's parser can be trusted with it.
bool tracepoint_syntax_is_plain(const struct tracepoint_format *format);
