// Reports on the last seconds of a recording that is still being made.
#pragma once

#include <unspool/live.h>

#include "model/sink.h"

struct unspool_error *window_sink_new(const struct unspool_watch_opts *options, struct sink **sink)
	MUST_CHECK;
struct unspool_error *window_report(struct unspool_window *window,
				    const struct unspool_report_opts *options, struct text *out)
	MUST_CHECK;
