#include "source/segments/list.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/sorted.h"

#define DATE_FORMAT "%Y%m%dT%H%M%SZ"
// A name's time is rounded down, a segment ends only at a tick, and the recorder may take a little
// over a second to learn of a wait.
#define SLACK_SECONDS 2

struct segment_name segment_name(struct segment segment)
{
	struct segment_name name;
	struct tm parts = { 0 };
	char date[24] = "";
	gmtime_r(&(time_t){ (time_t)segment.start }, &parts);
	strftime(date, sizeof date, DATE_FORMAT, &parts);
	snprintf(name.text, sizeof name.text, "%08" PRIu64 "-%s-%" PRIu64 "s.data", segment.number,
		 date, segment.seconds);
	return name;
}

// Only a name that we would have written is taken.
static bool parse_name(const char *name, struct segment *segment)
{
	char *rest;
	struct tm parts = { 0 };
	segment->number = strtoull(name, &rest, 10);
	if (!(rest = strptime(rest, "-" DATE_FORMAT "-", &parts)))
		return false;
	segment->start = timegm(&parts);
	segment->seconds = strtoull(rest, NULL, 10);
	return segment->number < INT64_MAX && segment->start <= UINT32_MAX &&
	       segment->seconds <= UINT32_MAX && same_string(segment_name(*segment).text, name);
}

int segments_list(const char *folder, struct segment_list *list)
{
	DIR *entries = opendir(folder);
	if (!entries)
		return errno;
	bool has_room = true;
	struct segment segment;
	for (const struct dirent *entry; has_room && (entry = readdir(entries));)
		has_room = !parse_name(entry->d_name, &segment) || vec_push(list, segment);
	closedir(entries);
	return has_room && vec_sort_by_key(list) ? 0 : ENOMEM;
}

// A recorder that was held up ends its segment late, which the start of the next one shows.
struct unix_span segment_span(const struct segment_list *list, const struct segment *segment)
{
	uint64_t end = segment->start + segment->seconds;
	if (segment + 1 < list->at + list->count)
		end = MAX(end, segment[1].start);
	return (struct unix_span){ (segment->start - MIN(segment->start, SLACK_SECONDS)) *
					   NS_PER_SECOND,
				   (end + SLACK_SECONDS) * NS_PER_SECOND };
}
