// The formats that `export` writes.
#pragma once

#include <unspool/output.h>

#include "model/sink.h"
#include "profile/observed.h"
#include "sink/export/message.h"

// Where an export goes, and how.
struct export
{
	struct unspool_export_opts options;
	struct text *out;
	const struct notifier *notifier;
	const struct read *read;
	void *state; // This is the format's own, and starts as NULL.
};

struct export_format {
	const char *name;
	const char *endings[4]; // The names of files that hold it usually end in one of these.
	unsigned needs;		// These are `enum needs`, beyond those of any profile.
	struct unspool_error *(*write)(const struct profile *profile, const struct export *export);
	// A format that streams has this in the place of `write`.
	struct unspool_error *(*write_sample)(const struct profile *profile,
					      const struct observed_sample *sample,
					      struct text *out);
	// If this is set and there is a hardware trace, it is written in the place of the profile.
	struct unspool_error *(*write_trace)(const struct read *read, struct trace *trace,
					     struct text *out);
	// A format that stores take has this beside `write`, unless it streams.
	message_encoder *encode;
	// A format that needs more than a profile holds can look at every event, and keep a state.
	struct unspool_error *(*peek)(void **state, const struct input *input,
				      const struct event *event);
	void (*free_state)(void *state);
};

extern const struct export_format folded_export, svg_export, html_export, pprof_export,
	firefox_export, perfetto_export, callgrind_export, pmcstat_export, jsonl_export,
	otlp_export;

struct unspool_error *export_sink_new(const struct unspool_export_opts *options, struct text *out,
				      struct sink **sink) MUST_CHECK;
