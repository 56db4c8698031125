// The list of samplers.
#include "record/bpf/sampler.h"
#include "record/heap/sampler.h"
#include "record/perf/sampler.h"
#include "record/waits/sampler.h"

const struct sampler_type *const sampler_types[] = {
	&bpf_sampler_type, &waits_sampler_type, &perf_sampler_type, &shortfall_sampler_type, NULL,
};

const struct sampler_type *const heap_sampler_types[] = { &heap_sampler_type, NULL };
