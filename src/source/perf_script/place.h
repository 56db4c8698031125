// A place in code as `perf script` prints it: "ADDRESS SYMBOL+0xOFFSET (FILE)", on a line of a call
// chain or at the end of a heading. All but the address may be left out.
#pragma once

#include "base/lines.h"

// perf pads an address to so many columns.
#define SCRIPT_ADDRESS_WIDTH 16

struct script_place {
	uint64_t address;
	struct bytes symbol, path, source_file; // Each is empty if it is unknown.
	uint32_t source_line;
	bool has_offset, has_path; // These say what was printed, even if it was "[unknown]".
	bool is_inlined;
};

static inline bool is_text(struct bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && bytes_start_with(bytes, text, bytes.size);
}

static inline bool has_suffix(struct bytes bytes, const char *suffix)
{
	return bytes.size >= strlen(suffix) &&
	       is_text(bytes_from(bytes, bytes.size - strlen(suffix)), suffix);
}

// Whether it is one or more digits of that base, and nothing else.
bool script_is_number(struct bytes word, int base);
// False if the text does not start with an address.
bool script_parse_place(struct cursor text, struct script_place *place);
// Adds the line that `-F +srcline` puts after a place. False if it has neither of the usual forms,
// "FILE:LINE" and "MODULE[ADDRESS]".
bool script_parse_source_line(struct cursor line, struct script_place *place);
