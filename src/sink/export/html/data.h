// A profile as the viewer reads it: JSON, which viewer/profile.js describes, a NUL, and the columns
// of columns.h. A page carries the script that goes with its data, so the layout may change.
#pragma once

#include "model/read.h"
#include "sink/export/html/lifetimes.h"

struct page {
	const struct profile *profile;
	const struct read *read;
	const struct lifetimes *lifetimes; // This may be NULL.
	const char *title;
};

struct unspool_error *html_write_data(const struct page *page, struct text *out) MUST_CHECK;
