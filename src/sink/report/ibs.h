// Latencies and miss rates of AMD IBS samples, by function or by instruction.
#pragma once

#include <unspool/output.h>

#include "profile/profile.h"

struct unspool_error *ibs_report_write(struct profile *profile,
				       const struct unspool_report_opts *options, struct text *out)
	MUST_CHECK;
