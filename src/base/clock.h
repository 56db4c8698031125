// Times in nanoseconds.
#pragma once

#include <time.h>

#include "base/util.h"

static inline uint64_t nanoseconds(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline uint64_t time_by(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return nanoseconds(now);
}
