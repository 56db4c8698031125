// Splitting `perf script` text into samples, each a heading and the lines of its call chain.
#pragma once

#include "base/vec.h"
#include "source/perf_script/heading.h"

enum script_item {
	SCRIPT_END,
	SCRIPT_SAMPLE,
	SCRIPT_RECORD, // It is a side-band line, such as PERF_RECORD_MMAP.
	SCRIPT_COMMENT,
	SCRIPT_UNREADABLE,
};

struct script_line {
	struct cursor text; // It is empty at the end.
	size_t number, indent;
	bool has_tab, follows_blank;
};

struct script_scanner {
	struct lines lines;
	const uint8_t *start;
	struct script_line next;
	bool has_headings;
	bool has_bare_headings; // The last had no field that marks it as a heading.
	bool has_paths;		// Some place has named its file.
	bool skims;		// Only `has_chain` is wanted of a call chain.

	// These describe the item last returned.
	struct script_line first;
	struct script_heading heading;
	VEC(struct script_place) places; // The innermost comes first.
	bool has_chain;
	bool is_too_deep; // Places past LIMIT_RESOLVED_DEPTH were left out.
	bool is_cut;	  // The chain breaks off at the next item, which is unreadable.
};

struct script_scanner script_scanner_over(struct bytes text);
// Running out of memory is noted, and ends the text.
enum script_item script_scan(struct script_scanner *scanner);
void script_scanner_free(struct script_scanner *scanner);
