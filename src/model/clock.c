#include "model/clock.h"

#include <string.h>

// Copies of the clock keep their steps, since a list that is outgrown stays in the arena.
bool clock_add_step(struct recording_clock *clock, struct clock_step step, struct arena *arena)
{
	size_t count = clock->step_count;
	if (!(count & (count - 1))) {
		struct clock_step *steps = arena_zeroed(arena, 2 * count + 1, sizeof step);
		if (!steps)
			return false;
		clock->steps = count ? memcpy(steps, clock->steps, count * sizeof step) : steps;
	}
	clock->steps[clock->step_count++] = step;
	return true;
}

int64_t clock_offset_at(const struct recording_clock *clock, uint64_t time)
{
	size_t passed = 0;
	for (size_t end = clock->step_count; passed < end;) {
		size_t middle = (passed + end) / 2;
		if (clock->steps[middle].time <= time)
			passed = middle + 1;
		else
			end = middle;
	}
	return passed ? clock->steps[passed - 1].unix_offset : clock->unix_offset;
}

uint64_t clock_unix_time(const struct recording_clock *clock, uint64_t time)
{
	time = time ? time : clock->start;
	uint64_t unix_time = time + clock_offset_at(clock, time);
	return clock->has_unix_offset && time && unix_time <= INT64_MAX ? unix_time : 0;
}

static uint64_t less_offset(uint64_t unix_time, int64_t offset)
{
	return offset < 0 ? saturating_add(unix_time, -(uint64_t)offset)
			  : unix_time - MIN(unix_time, (uint64_t)offset);
}

void clock_times_of(const struct recording_clock *clock, struct unix_span span, uint64_t *from,
		    uint64_t *to)
{
	*from = UINT64_MAX;
	*to = 0;
	for (size_t i = 0; i <= clock->step_count; i++) {
		struct clock_step step =
			i ? clock->steps[i - 1] : (struct clock_step){ 0, clock->unix_offset };
		uint64_t end = i < clock->step_count ? clock->steps[i].time - 1 : UINT64_MAX;
		uint64_t first = MAX(step.time, less_offset(span.first, step.unix_offset));
		uint64_t last = MIN(end, less_offset(span.last, step.unix_offset));
		if (first <= last) {
			*from = MIN(*from, first);
			*to = MAX(*to, last);
		}
	}
}
