// Hot spots, as a table or a tree, for a terminal or as JSON.
#pragma once

#include <unspool/output.h>

#include "analysis/groups.h"
#include "encode/json.h"
#include "encode/terminal.h"
#include "model/sink.h"

struct unspool_error *report_sink_new(const struct unspool_report_opts *options, struct text *out,
				      struct sink **sink) MUST_CHECK;

// The rest is for the files that write one event's part of a report.

struct report {
	const struct profile *profile;
	const struct unspool_report_opts *options;
	struct sort_keys keys;
	bool *focus; // by function, with callers or callees
	uint32_t event_type;
	struct terminal terminal;
	struct json *json; // inside "rows"; NULL for text
};

struct row_figures {
	uint64_t self, total, self_samples, total_samples;
};

static inline const struct profile_event_type *report_event_type(const struct report *report)
{
	return &report->profile->event_types.at[report->event_type];
}

static inline double report_percent(const struct report *report, uint64_t weight)
{
	return percent_of(weight, report->profile->event_types.at[report->event_type].weight);
}

// What comes before the rows, and after them.
void report_open_json(struct json *json, const struct profile *profile);
void report_close_json(struct json *json);
// Opens a row's object and adds what all rows have.
void report_open_json_row(const struct report *report, const char *name,
			  struct row_figures figures);

struct unspool_error *report_table(const struct report *report) MUST_CHECK;
struct unspool_error *report_tree(const struct report *report) MUST_CHECK;
