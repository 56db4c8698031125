// The samples of one function, added up by source line and by instruction.
#pragma once

#include "model/read.h"
#include "profile/profile.h"

// A sample counts towards a total once, however often its stack passes there.
struct spent {
	uint64_t self, total;
	uint64_t self_samples, total_samples;
	uint32_t last_aggregate; // that counted, plus one
};

struct line_call {
	uint32_t function;
	bool is_inlined;
	struct spent spent;
};

// A line of the function itself. What is inlined into it is a call.
struct annotated_line {
	const char *file; // interned in the annotation; NULL if unknown
	uint32_t line;
	struct spent spent;
	VEC(struct line_call) calls; // by falling total
};

struct annotated_instruction {
	uint64_t offset; // in the module
	uint64_t address;
	const char *text; // NULL if the code is not at hand
	uint32_t size;
	uint32_t frame;	    // that names it
	uint32_t target;    // the frame of where it leads, if that is outside its symbol; else NONE
	struct spent spent; // its self includes what is inlined
};

// The function's code within one symbol: its own, or one that it was inlined into.
struct listing {
	struct module *module;
	uint64_t start;	   // the symbol's offset
	uint32_t function; // the symbol's
	struct spent spent;
	VEC(struct annotated_instruction) instructions;
};

struct annotation {
	struct profile *profile; // This is a copy, which gains a frame for each instruction.
	const struct read *read;
	uint32_t event_type;
	bool *chosen; // by function, for those that there were before the listings
	size_t chosen_count;
	uint32_t function; // the first that is chosen and has samples
	struct spent spent;
	VEC(struct annotated_line) lines; // those that have code or samples, by file and line
	VEC(struct listing) listings;	  // by falling total
	struct strings gaps;		  // why listings have no instructions, as messages

	struct strings files;
	struct table line_table;
	struct arena arena;
};

// The profile has NEED_LINES. `flags` are the disassembler's. Free the annotation even after a
// failure.
struct unspool_error *annotation_build(struct annotation *annotation, const struct profile *sealed,
				       const struct read *read, const char *function,
				       unsigned flags) MUST_CHECK;
void annotation_free(struct annotation *annotation);

static inline bool annotation_has_function(const struct annotation *annotation, uint32_t function)
{
	return function < annotation->chosen_count && annotation->chosen[function];
}

// The outermost of a frame's locations that is in the function; NONE if there is none.
uint32_t annotation_location_in(const struct annotation *annotation, uint32_t frame);

// listing.c

// Where the samples of a frame go.
struct listed_place {
	uint32_t listing, instruction;
};

// Lists the code around the frames that are `sampled`, and fills in their `places`.
struct unspool_error *listings_build(struct annotation *annotation, const bool *sampled,
				     unsigned flags, struct listed_place *places) MUST_CHECK;
