// Times as a clock on the wall shows them: 15:05, or 2027-01-04T15:05:00.
#pragma once

#include "base/cursor.h"
#include "model/clock.h"

enum wall_time_kind {
	WALL_NONE,
	WALL_TIME_OF_DAY, // It counts from local midnight, on a day that the recording settles.
	WALL_DATE,	  // It counts from 1970.
};

struct wall_time {
	enum wall_time_kind kind;
	uint64_t nanoseconds;
};

struct wall_range {
	struct wall_time from, to;
};

// Takes a point and its digits, if they are next, as the nanoseconds of a fraction of a second.
uint64_t take_fraction(struct cursor *c);
// Takes nothing, and gives WALL_NONE, unless what is next starts like such a time.
struct wall_time take_wall_time(struct cursor *c);

static inline bool wall_range_is_set(const struct wall_range *range)
{
	return range->from.kind || range->to.kind;
}

// Times of day fall on the last day on which the range meets `recorded`, or else on the nearest.
struct unix_span wall_range_settle(const struct wall_range *range, struct unix_span recorded);

struct wall_text {
	char text[32];
};

// The local date and time, to the second, as take_wall_time() reads it.
struct wall_text wall_time_text(uint64_t unix_time);
// The same in UTC, from seconds since 1970. It is empty for a time that has no date.
struct wall_text utc_time_text(uint64_t seconds);
