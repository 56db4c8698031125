// What chain.c asks of the code, to mend a chain that was made by following x86 frame pointers.
#pragma once

#include "unwind/rows.h"

struct function {
	struct site entry;
	uint64_t end;
};

// A function that had no frame record.
struct callee {
	struct binary *binary;
	uint64_t start;
	const char *name; // It may be NULL.
};

// The ways from one function to a callee.
struct calls {
	unsigned count;	    // of calls that leave no frame between the two
	uint64_t last;	    // This is the return address of the last of them.
	bool has_other_way; // It is through a function that a chain would lack as well.
};

// The function that a site is in. False if its bounds are unknown.
bool site_function(const struct site *site, struct function *function);
// Whether the function's prologue points the frame pointer at a record before the site.
bool has_linked_record(const struct site *site, const struct function *function);
// Whether the code at an address starts with `push %rbp; mov %rsp, %rbp`.
bool opens_with_record(const struct site *neighbour, uint64_t address);
// The target of the direct call before a site. A stub is followed into the callee's binary alone.
bool called_function(const struct site *call, const struct callee *callee,
		     struct function *function);
struct calls calls_of_callee(const struct function *caller, const struct callee *callee);
