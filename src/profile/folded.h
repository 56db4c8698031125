// Folded code is that of several functions. Where its caller says which one it means, the stack
// gets a frame of its own for that function: the same place, under another number and name.
#pragma once

#include "profile/names.h"

// Goes over the stacks that are new since the last call, whose frames have been named. False if
// memory ran out.
bool folded_name_by_callers(struct names *names, struct stacks *stacks,
			    const struct modules *modules) MUST_CHECK;
// Makes a stack that ends in folded code end in one of its functions. False if memory ran out.
bool folded_set_function(struct names *names, struct stacks *stacks, uint32_t node,
			 uint32_t function) MUST_CHECK;

// The function that has the code of a frame; NONE for a marker that is not shown.
static inline uint32_t frame_function(const struct names *names, uint32_t frame)
{
	struct frame_names named = names->frames.at[frame];
	return named.count ? names->locations.at[named.first + named.count - 1].function : NONE;
}

static inline bool frame_is_folded(const struct names *names, uint32_t frame)
{
	uint32_t function = frame_function(names, frame);
	return function != NONE && names->functions.at[function].flags & FUNCTION_FOLDED;
}
