// The text of a perf map: a line "START SIZE NAME" for each piece of generated code, in the order
// of their making. Once parsed, any number of threads may look up.
#pragma once

#include "base/text.h"
#include "binary/symbols.h"

struct perf_map {
	char *text;	      // with a NUL put after each name
	struct ranges ranges; // the values are the offsets of the names
	size_t bad_lines, first_bad_line;
};

// Takes over the buffer of `text`. If memory runs out, the map is left empty.
void perf_map_parse(struct perf_map *map, struct text *text);
void perf_map_free(struct perf_map *map);

// Gives the last of the lines that cover an address, which says what is there now. `*is_contested`
// is set if an earlier one gives another name.
bool perf_map_find(const struct perf_map *map, uint64_t address, struct symbol *symbol,
		   bool *is_contested);
