// A profile as the viewer reads it: JSON, which viewer/profile.js describes, a NUL, and the columns
// of columns.h. A page carries the script that goes with its data, so the layout may change.
#pragma once

#include "profile/profile.h"

struct unspool_error *html_write_data(const struct profile *profile, const char *title,
				      struct text *out) MUST_CHECK;
