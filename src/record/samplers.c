// The list of samplers.
#include "record/perf/sampler.h"

const struct sampler_type *const sampler_types[] = {
	&perf_sampler_type,
	NULL,
};
