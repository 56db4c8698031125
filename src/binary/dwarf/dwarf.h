// Functions, inlined calls and source lines from DWARF 2 to 5.
//
// Nothing is read until an address asks for it, and then only its unit and its function. Any number
// of threads may look up at once. Damaged data gives fewer answers, never an error.
#pragma once

#include "base/cursor.h"
#include "binary/dwarf/budget.h"
#include "model/frame.h"

enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_ARANGES,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_CU_INDEX,
	DEBUG_SECTION_COUNT,
};

// Such as ".debug_info".
const char *dwarf_section_name(enum dwarf_section section);

struct dwarf;

// How to get at one file's bytes and at the files that it refers to. All but the first may be NULL.
struct dwarf_file_ops {
	// Called at most once for each section. The bytes have to last until close().
	struct bytes (*load_section)(void *context, enum dwarf_section section);
	// Says that part of a section need not stay in memory. It has to stay readable.
	void (*drop_pages)(void *context, struct bytes part);

	// The caller frees what these return, which is NULL if there is no such file.
	struct dwarf *(*open_supplement)(void *context); // what dwz took out
	struct dwarf *(*open_package)(void *context);	 // the .dwp
	struct dwarf *(*open_split)(void *context, const char *folder, const char *name,
				    uint64_t id); // one .dwo

	void (*close)(void *context);
};

struct dwarf_source {
	const struct dwarf_file_ops *ops;
	void *context;
	bool swap;
	// Linkers move discarded code to address 0 or thereabouts. No real code is below this.
	uint64_t lowest_code_address;
	struct dwarf_budget *budget;
	bool is_compressed;
};

// NULL if memory ran out, and then the source is closed.
struct dwarf *dwarf_new(const struct dwarf_source *source);
// Accepts NULL.
void dwarf_free(struct dwarf *dwarf);

// Whether a .dwo file has the unit that a skeleton with this id stands for.
bool dwarf_has_split_unit(struct dwarf *dwarf, uint64_t id);

// Does ahead of time the slow work that any look-up would start with. Threads that call it at the
// same time share that work.
void dwarf_prepare(struct dwarf *dwarf, bool with_lines);
bool dwarf_is_prepared(const struct dwarf *dwarf);
bool dwarf_is_compressed(const struct dwarf *dwarf);

// What a look-up may give besides names.
enum dwarf_detail {
	DWARF_LINES = 1 << 0,
	DWARF_DEFINITIONS = 1 << 1,
};

// What one thread's last look-ups found. It makes those at nearby addresses quicker, and changes no
// answer. Start with a zeroed one, and do not use it again once any DWARF that it met is freed.
struct dwarf_memo {
	uint32_t listed_hint, unlisted_hint, function_hint, row_hint;
	struct named_entry {
		const uint8_t *entry;
		unsigned wanted;
		struct source_frame frame;
	} named[128];
};

// One of the hints of a memo that may be NULL.
#define MEMO_HINT(memo, name) ((memo) ? &(memo)->name##_hint : &(uint32_t){ NONE })

// Fills in the inlined calls at `address`, innermost first, and then the function that they are in.
// Returns how many there are; 0 if nothing is known. `frames` has room for LIMIT_INLINE_DEPTH: if
// the result is more than that, the outer calls were left out. `memo` may be NULL.
size_t dwarf_frames_at(struct dwarf *dwarf, uint64_t address, unsigned wanted,
		       struct source_frame *frames, struct dwarf_memo *memo);
// Fills in the function that the source calls just before an address. False if that is not said.
bool dwarf_callee_at(struct dwarf *dwarf, uint64_t return_address, unsigned wanted,
		     struct source_frame *callee);

// Whether two different functions have the code at an address, in the first so many units with it.
// A unit lists the code of each of its functions, so it has folded code more than once too.
bool dwarf_has_twins_at(struct dwarf *dwarf, uint64_t address, unsigned most_units);

// Whether dwarf_defines() can tell, which takes one pass over all units. Of a huge file it cannot.
bool dwarf_knows_definitions(struct dwarf *dwarf);
// Whether a function with this linkage name has a body in the source, which no alias has. The
// linker need not have kept its code.
bool dwarf_defines(struct dwarf *dwarf, const char *name);
