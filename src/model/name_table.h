// Names that come with the input: modules, and the symbols, inlined calls and lines of places in
// them. Packed recordings, folded stacks and other tools' profiles fill one, and may go on filling
// it while they are read.
//
// One thread adds to a table, and any thread may look up in it. No string is copied, so each has
// to live as long as the table.
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/build_id.h"
#include "base/strings.h"
#include "model/frame.h"

// How the search for a module's file went, where the names were made.
enum table_outcome {
	OUTCOME_UNKNOWN,
	OUTCOME_FOUND,
	OUTCOME_MISSING,
	OUTCOME_CHANGED,
	OUTCOME_HIDDEN, // It is a part of a kernel that did not show its addresses.
};

struct table_segment {
	uint64_t offset, size, address;
};

// A module must not change once a sample has been yielded after it.
struct table_module {
	enum module_kind kind;
	bool is_kernel;
	const char *path;
	const char *label;     // This is shown where there is no name. NULL makes it "[BASENAME]".
	const char *reference; // A kernel's offsets count from this symbol. It may be NULL.
	int32_t pid;
	uint64_t load_address;
	struct build_id build_id;
	uint64_t rank; // Outputs list modules in the order of these.
	enum table_outcome outcome;
	enum language language;

	// These say how its file is linked, if that is known.
	const struct table_segment *segments;
	uint32_t segment_count;
	uint64_t base;
	bool is_fixed;
	// Its offsets are not those of its file, but count from the address of its first segment.
	// Only a build id proves a file to be its own.
	bool is_relative;

	// The table sets these.
	struct name_table *table;
	uint32_t number;
};

struct table_entry {
	uint64_t offset; // For a return address, this is of the call just before it.
	uint32_t module;
	uint8_t flags;	      // These are FRAME_DATA, FRAME_SYMBOLIC and FRAME_CALLEE.
	bool has_plain_names; // They are as the programmer wrote them, and are not demangled.
	uint16_t frame_count;
	const struct source_frame *frames; // The innermost comes first.
	const char *symbol;		   // It may be NULL.
	uint64_t symbol_start, symbol_end;

	// The rest is for names that were looked up in a binary. Without it, namesakes are told
	// apart by their frames' definitions, or else by their frames' files.
	bool is_from_binary;
	bool is_local, is_folded, is_nameless; // These are as in `enum symbol_flags`.
	const char *symbol_file;
	const char *decoded_name; // This is as in `struct symbolized`.
};

// A zeroed one is empty.
struct name_table {
	VEC(struct table_module *) modules;
	VEC(struct table_entry) entries;
	struct table index;
	struct arena arena;
	struct strings strings; // Whoever fills the table may keep its strings here.
	pthread_mutex_t lock;	// It guards `entries` and `index`.
};

// Leaves it empty.
void name_table_free(struct name_table *table);

// Gives the table's own copy, which never moves; NULL if memory ran out.
struct table_module *name_table_add_module(struct name_table *table, struct table_module module);
// The list of frames is copied, up to LIMIT_INLINE_DEPTH of them. The first entry for a place
// stands. False if memory ran out.
bool name_table_add(struct name_table *table, struct table_entry entry) MUST_CHECK;
// Adds an entry for code that has no address, and makes the frame that stands for it. Each call
// adds one, so the caller remembers those that it has. False if memory ran out.
bool name_table_add_symbolic(struct name_table *table, struct table_entry entry,
			     struct resolved_frame *frame) MUST_CHECK;

// False if there is no entry, and then the module's own file may know more.
bool name_table_find(const struct table_module *module, uint64_t offset, unsigned flags,
		     struct table_entry *entry);

static inline struct resolved_frame table_frame(const struct table_module *module, uint64_t offset,
						unsigned flags)
{
	return (struct resolved_frame){ NULL, offset, module->number, flags, true, 1 };
}

// Whether its file was not at hand, and would be known for certain if it turned up now.
static inline bool table_module_awaits_file(const struct table_module *module)
{
	return module->build_id.size &&
	       (module->outcome == OUTCOME_MISSING || module->outcome == OUTCOME_CHANGED);
}

// Finds where an offset was linked, by the module's segments.
bool table_module_address_of(const struct table_module *module, uint64_t offset, uint64_t *address);
