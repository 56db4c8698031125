// Which function a name stands for, and what is shown to tell it from its namesakes.
#pragma once

#include "profile/profile.h"

// What one frame says of a function. Any string but the first may be NULL.
struct sighting {
	const char *name;	 // This is demangled.
	const char *symbol;	 // This is the name before that.
	const char *source_name; // The function goes by this one where it is inlined.
	const char *file;	 // It is defined there, and is local to its unit.
	uint32_t line, column;
	uint64_t start; // Its code starts at this offset, if that is not 0.
	uint32_t flags;
};

// The number of the function, which is added if it is new. NONE if memory ran out.
uint32_t functions_add(struct names *names, const struct module *module,
		       const struct sighting *sighting);
// The same for a function of another set of names.
uint32_t functions_copy(struct names *names, const struct names *from, uint32_t number);

// Adds the function's name with its parameters. False if its symbol has none.
bool function_add_signature(const struct function *function, struct text *out);

// Gives each function a name that no other has. False if memory ran out.
bool functions_tell_apart(struct profile *profile) MUST_CHECK;
