// Latencies and miss rates of AMD IBS samples, by function or by instruction.
#pragma once

#include <unspool/output.h>

#include "model/sink.h"

struct unspool_error *ibs_sink_new(const struct unspool_report_opts *options, struct text *out,
				   struct sink **sink) MUST_CHECK;
