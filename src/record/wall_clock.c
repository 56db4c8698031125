#include "record/wall_clock.h"

#include "base/clock.h"
#include "os/proc.h"

#define READINGS 3
#define MIN_STEP 1000000 // A reading is off by far fewer nanoseconds.

// The thread may be interrupted between the two clocks, so the quickest reading counts.
int64_t wall_clock_offset(void)
{
	uint64_t offset = 0, quickest = UINT64_MAX;
	for (int i = 0; i < READINGS; i++) {
		uint64_t before = kernel_time_by(CLOCK_MONOTONIC), wall = time_by(CLOCK_REALTIME);
		uint64_t taken = kernel_time_by(CLOCK_MONOTONIC) - before;
		if (taken < quickest) {
			quickest = taken;
			offset = wall - before - taken / 2;
		}
	}
	return (int64_t)offset;
}

void wall_clock_follow(struct input *input, struct clock_step reading)
{
	struct recording_clock *clock = &input->origin.clock;
	if (llabs(reading.unix_offset - clock_offset_at(clock, reading.time)) >= MIN_STEP &&
	    !clock_add_step(clock, reading, &input->strings.arena))
		memory_note_failure();
}
