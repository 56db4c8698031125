// The profile that a read would have given if less had been asked of it.
#pragma once

#include "profile/profile.h"

// Fills an empty profile from a sealed one, with only what these `enum needs` ask for, and names
// it. Stacks keep their numbers. False if memory ran out, or the read was cancelled.
bool profile_narrow(struct profile *to, const struct profile *from, unsigned needs,
		    struct pool *pool) MUST_CHECK;
