// What a recording holds.
#pragma once

#include <unspool/output.h>

#include "profile/profile.h"

struct unspool_error *info_write(struct profile *profile, const struct unspool_info_opts *options,
				 struct text *out) MUST_CHECK;
