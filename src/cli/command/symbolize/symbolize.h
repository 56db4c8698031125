// What the two halves of `unspool symbolize` share: reading questions, and printing answers.
#pragma once

#include <unspool/symbolize.h>

#include "cli/cli.h"

#define PRINTER_SIZE (1 << 16)
#define PRINTER_BLOCK 16
#define PRINTED_NAME_SIZE (7 * PRINTER_BLOCK) // The buffer may be touched so far past its text.
#define PRINTED_NAME_BITS 13

struct question {
	uint64_t address; // as it is shown
	bool is_valid;	  // if not, the answer is that nothing is known
};

// A name or a path as it is shown. Its address stands for it only within one batch.
struct printed_name {
	const char *name; // NULL and "" are both shown as unknown.
	uint32_t batch, size;
	char text[PRINTED_NAME_SIZE];
};

// Writes addr2line's layout to standard output.
struct printer {
	bool shows_addresses, shows_functions, shows_inlines, is_pretty, strips_folders;
	int address_digits;
	const struct question *questions; // of the batch in hand
	uint32_t batch;			  // They count from 1.
	int failure;			  // an errno value
	size_t size;
	char buffer[PRINTER_SIZE + PRINTED_NAME_SIZE];
	struct printed_name names[1 << PRINTED_NAME_BITS];
};

// A callback for unspool_symbolize(), whose context is the printer.
int print_place(void *context, const struct unspool_place *place);
void flush_printer(struct printer *printer);
