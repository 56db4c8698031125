// What a recording holds.
#pragma once

#include <unspool/output.h>

#include "model/sink.h"

struct unspool_error *info_sink_new(const struct unspool_info_opts *options, struct text *out,
				    struct sink **sink) MUST_CHECK;
