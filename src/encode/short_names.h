// Fitting the names of functions into a number of columns. viewer/names.js has the same rule for
// the page, and a test holds the two together.
#pragma once

#include "base/strings.h"
#include "encode/terminal.h"

// Adds an untrusted name in at most `width` columns, or whole if that is 0. Template arguments go
// first, then scopes from the left, and at last the end. Returns the columns used.
size_t add_short_name(struct text *out, const char *name, size_t width);

// The names that one table or tree has shown. A zeroed one has shown none.
struct shown_names {
	struct strings wholes, texts;
	VEC(const char *) owners; // For each text, this has the whole name that it stands for.
};

// As add_short_name(), but a name that would look like an earlier one gets a tag that sets it
// apart: the word in which it differs, or else a number.
size_t add_distinct_name(struct shown_names *shown, struct text *out, const char *name,
			 size_t width);
void shown_names_free(struct shown_names *shown);
