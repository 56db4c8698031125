// Samples are timed by CLOCK_MONOTONIC. Its offset from the wall clock stays the same while NTP
// slews both, and jumps when the clock is set or the machine wakes from suspend.
#pragma once

#include "model/input.h"

int64_t wall_clock_offset(void);
// Takes the offset as it was read at a tick, and gives the input's clock a step if it has jumped.
void wall_clock_follow(struct input *input, struct clock_step reading);
