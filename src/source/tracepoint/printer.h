// Prints a tracepoint's record by its format string, as the kernel's vsnprintf() would. Pointers
// and function names are spelt as in `perf script`.
#pragma once

#include "base/table.h"
#include "source/tracepoint/expression.h"
#include "source/tracepoint/tracepoints.h"

// A constant string of the kernel, which a record may point to.
struct kernel_string {
	uint64_t address;
	struct bytes text;
};

// Set `namer` and `context`, and zero the rest.
struct tracepoint_printer {
	kernel_namer *namer;
	void *context;
	VEC(struct kernel_string) strings;
	struct table string_table;
	struct text item; // This holds one conversion before it is padded.
};

// Takes lines of: 0xADDRESS : "TEXT". They have to outlive the printer. False if memory ran out.
bool printer_add_strings(struct tracepoint_printer *printer, struct bytes lines) MUST_CHECK;
// `printing` is from c_parse_printing(). Returns false, perhaps after adding a part of the line, if
// a value cannot be worked out or the line is too long.
bool printer_print(struct tracepoint_printer *printer, const struct c_node *printing,
		   const struct c_record *record, struct text *out);
void printer_free(struct tracepoint_printer *printer);
