// The segments of a folder share most of their names and stacks. The folder's input keeps one copy
// of each, so a segment can be closed once it is read, and memory follows what is distinct.
#pragma once

#include "source/packed/reader.h"

struct adopted {
	struct input *input; // This is the folder's.
	VEC(struct bytes) blocks;
	struct table block_table, module_table;
	struct arena arena;
	VEC(uint32_t) modules; // For each of the present segment's, this has the folder's number.
};

// These return false if memory ran out.

// Takes over the names of a segment that has just been opened, and makes its samples come with the
// folder's own stacks and details.
bool adopt_segment(struct adopted *adopted, struct packed_reader *segment) MUST_CHECK;
// Makes an event of that segment point only into the folder's input, or into `arena`.
bool adopt_event(struct adopted *adopted, struct event *event, struct arena *arena) MUST_CHECK;
// Gives the folder's copy of a string, and NULL for NULL.
const char *adopt_string(struct adopted *adopted, const char *string);
void adopted_free(struct adopted *adopted);
