// The line that a sample starts with in `perf script` text. -F can leave out any of its fields:
//
//	COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: FIELDS PLACE
#pragma once

#include "source/perf_script/place.h"

struct script_heading {
	struct bytes comm, event; // Each is empty if it is not there.
	int32_t pid, tid, cpu;	  // Each is -1 if it is not there.
	uint64_t time, period;
	bool has_time, has_period, has_place;
	struct script_place place;
	struct bytes record; // This is all from "PERF_RECORD_" on, if the line is no sample.
};

// `indent` counts the blanks that were before the line. The result says whether the line has a
// field that marks it as a heading. If it has none, `heading` is what it would mean as one.
bool script_parse_heading(struct cursor line, size_t indent, struct script_heading *heading);
