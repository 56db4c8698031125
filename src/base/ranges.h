// Address ranges that may nest or overlap, each with a number of the caller's. Add them all,
// finish, then look up from any thread. A zeroed set is empty.
#pragma once

#include "base/vec.h"

struct range {
	uint64_t start, end;
	uint32_t value;
	uint32_t earlier; // the nearest range before this one that reaches its start, or NONE
};

struct ranges {
	VEC(struct range);
};

// Empty ranges are left out. False if memory ran out.
static inline bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint32_t value)
{
	return start >= end || vec_push(ranges, (struct range){ start, end, value, NONE });
}

// Ranges with the same start keep their order. If memory runs out, the set is left empty.
void ranges_finish(struct ranges *ranges);

// Of the ranges that contain `address`, the one that starts last; NULL if there is none.
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);
// The same, but with no search if the address is close to the last one. `*hint` carries that from
// call to call. It may start as any number, and may come from another set.
const struct range *ranges_find_near(const struct ranges *ranges, uint64_t address, uint32_t *hint);
// The one after `found`, going outwards.
const struct range *ranges_find_next(const struct ranges *ranges, const struct range *found,
				     uint64_t address);
