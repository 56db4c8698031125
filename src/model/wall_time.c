#include "model/wall_time.h"

#include <time.h>

#include "base/lines.h"

#define LAST_YEAR 2261 // Nanoseconds since 1970 fill 63 bits in the next.

uint64_t take_fraction(struct cursor *c)
{
	uint64_t nanoseconds = 0;
	if (take_if_next(c, "."))
		for (uint64_t unit = NS_PER_SECOND / 10; c->left && *c->at >= '0' && *c->at <= '9';
		     unit /= 10)
			nanoseconds += (take_u8(c) - '0') * unit;
	return nanoseconds;
}

static int take_between(struct cursor *c, const char *before, unsigned least, unsigned most)
{
	uint64_t number = !*before || take_if_next(c, before) ? take_decimal(c) : UINT64_MAX;
	if (number < least || number > most)
		cursor_fail(c);
	return c->failed ? (int)least : (int)number;
}

static uint64_t take_time_of_day(struct cursor *c)
{
	uint64_t minutes = (uint64_t)take_between(c, "", 0, 23) * 60;
	minutes += take_between(c, ":", 0, 59);
	if (!take_if_next(c, ":"))
		return minutes * 60 * NS_PER_SECOND;
	uint64_t seconds = minutes * 60 + take_between(c, "", 0, 59);
	return seconds * NS_PER_SECOND + take_fraction(c);
}

// mktime() takes the hours as the clock showed them, also on a day on which it was changed.
static uint64_t local_time_on(struct tm day, uint64_t time_of_day)
{
	int seconds = (int)(time_of_day / NS_PER_SECOND);
	day.tm_hour = seconds / 3600;
	day.tm_min = seconds / 60 % 60;
	day.tm_sec = seconds % 60;
	day.tm_isdst = -1;
	time_t time = mktime(&day);
	return time < 0 ? 0 : (uint64_t)time * NS_PER_SECOND + time_of_day % NS_PER_SECOND;
}

static uint64_t take_date_and_time(struct cursor *c)
{
	struct tm day = { .tm_year = take_between(c, "", 1970, LAST_YEAR) - 1900 };
	day.tm_mon = take_between(c, "-", 1, 12) - 1;
	day.tm_mday = take_between(c, "-", 1, 31);
	struct tm real_day = day;
	uint64_t midnight = (uint64_t)timegm(&real_day) * NS_PER_SECOND;
	if (real_day.tm_mday != day.tm_mday)
		cursor_fail(c);
	bool has_time = take_if_next(c, "T") || take_if_next(c, "t") ||
			(c->left && *c->at >= '0' && *c->at <= '9'); // A blank has been passed.
	uint64_t time = has_time ? take_time_of_day(c) : 0;
	if (take_if_next(c, "Z") || take_if_next(c, "z"))
		return midnight + time;
	if (take_if_next(c, "-"))
		return midnight + time + take_time_of_day(c);
	if (!take_if_next(c, "+"))
		return local_time_on(day, time);
	uint64_t east = take_time_of_day(c);
	return midnight + time - MIN(east, midnight + time);
}

struct wall_time take_wall_time(struct cursor *c)
{
	struct cursor ahead = *c;
	take_decimal(&ahead);
	if (take_if_next(&ahead, ":"))
		return (struct wall_time){ WALL_TIME_OF_DAY, take_time_of_day(c) };
	if (take_if_next(&ahead, "-"))
		return (struct wall_time){ WALL_DATE, take_date_and_time(c) };
	return (struct wall_time){ WALL_NONE };
}

static struct tm local_day_of(uint64_t unix_time)
{
	time_t seconds = (time_t)(unix_time / NS_PER_SECOND);
	struct tm day = { 0 };
	tzset();
	localtime_r(&seconds, &day);
	return day;
}

// `days` counts from the day of `unix_time`.
static uint64_t on_day(struct wall_time time, uint64_t unix_time, int days)
{
	struct tm day = local_day_of(unix_time);
	day.tm_mday += days;
	return time.kind == WALL_DATE ? time.nanoseconds : local_time_on(day, time.nanoseconds);
}

// An open end is put at the other one. A range of times of day may go over midnight.
static struct unix_span span_on_day(const struct wall_range *range, uint64_t unix_time, int days)
{
	struct wall_time from = range->from.kind ? range->from : range->to;
	struct wall_time to = range->to.kind ? range->to : range->from;
	if (to.kind == WALL_DATE) {
		uint64_t first = on_day(from, to.nanoseconds, 0);
		first = first > to.nanoseconds ? on_day(from, to.nanoseconds, -1) : first;
		return (struct unix_span){ first, to.nanoseconds };
	}
	uint64_t first = on_day(from, unix_time, days), last = on_day(to, first, 0);
	return (struct unix_span){ first, last < first ? on_day(to, first, 1) : last };
}

static uint64_t distance(struct unix_span a, struct unix_span b)
{
	uint64_t start = MAX(a.first, b.first), end = MIN(a.last, b.last);
	return start - MIN(start, end);
}

struct unix_span wall_range_settle(const struct wall_range *range, struct unix_span recorded)
{
	struct unix_span best = span_on_day(range, recorded.last, 1);
	for (int days = 0; days >= -2; days--) {
		struct unix_span span = span_on_day(range, recorded.last, days);
		best = distance(span, recorded) < distance(best, recorded) ? span : best;
	}
	return (struct unix_span){ range->from.kind ? best.first : 0,
				   range->to.kind ? best.last : UINT64_MAX };
}

struct wall_text wall_time_text(uint64_t unix_time)
{
	struct wall_text wall = { "" };
	struct tm day = local_day_of(unix_time);
	strftime(wall.text, sizeof wall.text, "%FT%T", &day);
	return wall;
}

struct wall_text utc_time_text(uint64_t seconds)
{
	struct wall_text wall;
	struct tm parts;
	if (!gmtime_r(&(time_t){ (time_t)seconds }, &parts) ||
	    !strftime(wall.text, sizeof wall.text, "%FT%TZ", &parts))
		*wall.text = '\0';
	return wall;
}
