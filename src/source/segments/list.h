// A folder of segments, as `unspool record --every` fills it. Each is a packed recording, named as
//
//	00000042-20270104T150500Z-60s.data
//
// for its place in the order of writing, the time in UTC at which it began, and the longest that it
// was to last. So the segments of a range of time are found without opening any.
#pragma once

#include "base/vec.h"
#include "model/clock.h"

struct segment {
	uint64_t number;
	uint64_t start, seconds; // The first counts from 1970.
};

struct segment_list {
	VEC(struct segment);
};

struct segment_name {
	char text[80];
};

struct segment_name segment_name(struct segment segment);
// Lists the names in a folder that are those of segments, oldest first. Gives an errno value.
int segments_list(const char *folder, struct segment_list *list) MUST_CHECK;
// All samples of a segment in the list are within this.
struct unix_span segment_span(const struct segment_list *list, const struct segment *segment);
