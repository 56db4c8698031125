// What the two halves of `unspool symbolize` share: reading questions, and printing answers.
#pragma once

#include <unspool/symbolize.h>

#include "cli/cli.h"

#define PRINTER_SIZE (1 << 16)
#define PRINTER_BLOCK 64 // how far past its text the buffer may be touched

struct question {
	uint64_t address; // as it is shown
	bool is_valid;	  // if not, the answer is that nothing is known
};

// Writes addr2line's layout to standard output.
struct printer {
	bool shows_addresses, shows_functions, shows_inlines, is_pretty, strips_folders;
	int address_digits;
	const struct question *questions; // of the batch in hand
	int failure;			  // an errno value
	size_t size;
	char buffer[PRINTER_SIZE + PRINTER_BLOCK];
};

// A callback for unspool_symbolize(), whose context is the printer.
int print_place(void *context, const struct unspool_place *place);
void flush_printer(struct printer *printer);
