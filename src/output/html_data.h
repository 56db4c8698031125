// A profile as the JSON that the viewer reads. viewer/profile.js describes its layout. A page
// carries the script that goes with its data, so the layout is free to change.
#pragma once

#include "profile/profile.h"

struct unspool_error *html_write_data(const struct profile *profile, const char *title,
				      struct text *out) MUST_CHECK;
