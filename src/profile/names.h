// The names of a profile's frames. Each distinct frame is looked up once, and each distinct name is
// demangled once, both on all threads. Numbers do not depend on how many threads there are.
#pragma once

#include "base/pool.h"
#include "binary/demangle.h"
#include "profile/stacks.h"

enum function_flags {
	FUNCTION_KERNEL = 1 << 0,
	FUNCTION_JIT = 1 << 1,
	FUNCTION_UNNAMED = 1 << 2, // its name is "[module]+0xOFFSET"
	FUNCTION_MARKER = 1 << 3,  // no code, but a note such as "[truncated]"
};

// One for each name in each file, however often that file was mapped or recorded.
struct function {
	uint32_t name;	 // in `strings`
	uint32_t path;	 // of its module, in `strings`
	uint32_t module; // the first that it was seen in
	uint32_t flags;
	const char *symbol; // the linker's name for it, or for one of its overloads
};

// A function, and where in it.
struct location {
	uint32_t function;
	uint32_t line;	  // 0 if unknown
	const char *file; // NULL if unknown
	bool is_inlined;  // into the next location
};

// What one frame stands for. A marker that says nothing is wrong has no locations; every other
// frame has at least one.
struct frame_names {
	uint32_t first, count;	// of `locations`, innermost first
	uint64_t symbol_offset; // where the outermost function starts in the module, if named
};

struct names {
	enum demangle_style style;
	struct strings strings;
	VEC(struct function) functions;
	VEC(struct location) locations;
	VEC(struct frame_names) frames; // as the stacks number them
	struct table function_table;

	VEC(struct mangled_name) mangled_names; // names as the files have them
	struct table mangled_name_table;
};

// Names the frames that are new since the last call. False if memory ran out.
bool names_update(struct names *names, const struct stacks *stacks, struct modules *modules,
		  struct pool *pool) MUST_CHECK;
void names_free(struct names *names);

static inline const char *function_name(const struct names *names, uint32_t function)
{
	return strings_at(&names->strings, names->functions.at[function].name);
}

static inline const char *function_path(const struct names *names, uint32_t function)
{
	return strings_at(&names->strings, names->functions.at[function].path);
}
