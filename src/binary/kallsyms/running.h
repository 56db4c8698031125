// /proc/kallsyms, read no further than is needed. The kernel formats each line as we read it, and
// its data and modules, which come last, can take it longer than its code. Any number of threads
// may ask. A zeroed one is ready for use.
#pragma once

#include "binary/kallsyms/kallsyms.h"

struct running_list {
	struct once code_once, whole_once;
	struct kallsyms *code, *whole;
	atomic_bool is_hidden; // we have looked, and the kernel does not show us its addresses

	bool is_open;
	int fd;
	size_t start, end;	 // of what is unparsed
	uint8_t buffer[8 * KIB]; // The kernel gives a page at a time.
};

// The list owns what these return, which is NULL if it has no addresses.
struct kallsyms *running_code(struct running_list *list);
struct kallsyms *running_whole(struct running_list *list);
void running_free(struct running_list *list);
