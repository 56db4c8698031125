// The names of a profile's frames. Each distinct frame is looked up once, and each distinct name is
// demangled once, both on all threads. Numbers do not depend on how many threads there are.
#pragma once

#include "base/pool.h"
#include "binary/demangle.h"
#include "machine/module/module.h"
#include "profile/stacks.h"

enum function_flags {
	FUNCTION_KERNEL = 1 << 0,
	FUNCTION_JIT = 1 << 1,
	FUNCTION_UNNAMED = 1 << 2,	  // Its name is "[module]+0xOFFSET".
	FUNCTION_MARKER = 1 << 3,	  // It is no code, but a note such as "[truncated]".
	FUNCTION_FOLDED = 1 << 4,	  // Its code is that of other functions too.
	FUNCTION_PLAIN = 1 << 5,	  // Its symbol is not to be demangled.
	FUNCTION_ONLY_INLINED = 1 << 6,	  // No symbol has named it.
	FUNCTION_VAGUE = 1 << 7,	  // Nothing has said for certain where it is defined.
	FUNCTION_IN_OTHER_FILES = 1 << 8, // Another module has a namesake.
	FUNCTION_OF_RUNTIME = 1 << 9,	  // A runtime named it. Graphs show just that name.
};

#define FOLDED_MARK " [folded]"

// One for each definition in each file, however often that file was mapped or recorded. Strings are
// numbers in `strings`. Until the profile is sealed, the first three are the same.
struct function {
	uint32_t bare_name;
	uint32_t name;	      // No other function of its module has this one.
	uint32_t graph_name;  // This also tells it from the functions of other libraries.
	uint32_t source_name; // Debug information calls it this.
	uint32_t path;	      // This is its module's.
	uint32_t module;      // It was first seen in this one.
	uint32_t flags;
	uint32_t file; // It is defined there. This is NONE unless it is local to its unit.
	uint32_t line, column;
	uint64_t start;	    // This is the offset of a local function's code, or 0.
	const char *symbol; // This is the linker's name for it.
};

// A function, and where in it.
struct location {
	uint32_t function;
	uint32_t line;	  // This is 0 if it is unknown.
	const char *file; // This is NULL if it is unknown.
	bool is_inlined;  // It was inlined into the next location.
};

// What one frame stands for. A marker that says nothing is wrong has no locations; every other
// frame has at least one.
struct frame_names {
	uint32_t first, count;	// These are in `locations`, innermost first.
	uint64_t symbol_offset; // The outermost function starts here in the module, if that is
				// known.
};

struct frame_matcher;

struct names {
	enum demangle_style style;
	unsigned detail;		     // This is an `enum detail`.
	const struct frame_matcher *matcher; // It says which names to leave out. It may be NULL.
	struct strings strings;
	VEC(struct function) functions;
	VEC(struct location) locations;
	VEC(struct frame_names) frames; // These have the same numbers as in the stacks.
	struct table function_table;

	VEC(struct mangled_name) mangled_names; // These are as the files have them.
	struct table mangled_name_table;

	// These are for folded.c.
	bool has_folded;
	VEC(struct folded_call) folded_calls;
	VEC(struct unfolded_frame) unfolded_frames;
	struct table folded_call_table, unfolded_frame_table;
};

// Names the frames that are new since the last call. False if memory ran out, or the read was
// cancelled.
bool names_update(struct names *names, struct stacks *stacks, const struct modules *modules,
		  struct pool *pool) MUST_CHECK;
// The function that symbolize_callee() gave, which is added if it is new. NONE if memory ran out.
uint32_t names_add_function(struct names *names, const struct module *module,
			    struct symbolized *symbolized);
// Gives the next frame the names that a frame has in another set. False if memory ran out.
bool names_copy_frame(struct names *names, const struct names *from, uint32_t frame) MUST_CHECK;
// Copies the strings that still lead into modules. No more frames can be named afterwards. False if
// memory ran out.
bool names_detach(struct names *names) MUST_CHECK;
void names_free(struct names *names);

static inline const char *function_name(const struct names *names, uint32_t function)
{
	return strings_at(&names->strings, names->functions.at[function].name);
}

static inline const char *function_bare_name(const struct names *names, uint32_t function)
{
	return strings_at(&names->strings, names->functions.at[function].bare_name);
}

static inline const char *function_path(const struct names *names, uint32_t function)
{
	return strings_at(&names->strings, names->functions.at[function].path);
}
