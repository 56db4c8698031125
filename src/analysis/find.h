// Finding the function that a user means.
#pragma once

#include "profile/profile.h"

// Sets `(*chosen)[function]` for each function called `wanted`: by its whole name, or else by its
// linker name, or else by its name without scopes or template arguments, if that leaves no doubt.
// The caller frees the array, also after a failure.
struct unspool_error *profile_find_functions(const struct profile *profile, const char *wanted,
					     bool **chosen) MUST_CHECK;
