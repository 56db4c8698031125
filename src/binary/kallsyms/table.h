// The inside of a struct kallsyms, for the files that make one.
#pragma once

#include "binary/kallsyms/kallsyms.h"

struct kallsyms_entry {
	uint64_t address;
	uint32_t name;	      // its offset among the names
	uint16_t module_from; // where the module's name is, from `name`; 0 if none
	char type;
	char unused;
};

struct kallsyms {
	struct text names; // with a NUL after each
	VEC(struct kallsyms_entry) entries;
	struct mapped_file file; // if the other two point into the cache
};

// As kallsyms_add_lines(), and quicker, for lines that come straight from the running kernel. It
// takes whole lines from `*text`, and gives true after one that ends in `last`.
bool kallsyms_add_running_lines(struct kallsyms *kallsyms, struct bytes *text, struct bytes last);
