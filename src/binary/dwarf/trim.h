// Giving back the room that a finished table does not use. A large program has thousands of them.
#pragma once

#include "base/vec.h"

// A block that cannot shrink is as good as it was.
static inline void *trimmed(void *block, size_t size)
{
	void *smaller = size ? realloc(block, size) : NULL;
	return smaller ? smaller : block;
}

#define vec_trim(vec)                    \
	((vec)->capacity = (vec)->count, \
	 (vec)->at = trimmed((vec)->at, (vec)->count * sizeof *(vec)->at))
