// The title of a page or a picture.
#pragma once

#include <unspool/output.h>

#include "profile/profile.h"

// The user's, or else one made in `scratch` from the names of the recordings. Untrusted.
static inline const char *title_of_export(const struct profile *profile,
					  const struct unspool_export_opts *options,
					  struct text *scratch)
{
	if (options->title)
		return options->title;
	text_add_string(scratch, base_name(profile->sources.at->name));
	if (profile->sources.count > 1)
		text_format(scratch, " and %zu more", profile->sources.count - 1);
	return text_string(scratch) ? scratch->at : "";
}
