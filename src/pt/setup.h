// How a trace was made: what its packets cannot be understood without.
#pragma once

#include "model/input.h"

struct cpu_model {
	uint16_t family; // 0 if unknown
	uint8_t model, stepping;
};

// The errata that cannot be told from correct packets. The rest make packets that would otherwise
// be errors, and are worked around on every CPU.
struct errata {
	bool skd007; // an overflow cuts a CYC packet short
	bool skd022; // entering a guest makes a FUP, as if it had been interrupted
};

// Code that tracing was confined to.
struct address_filter {
	uint64_t start, size; // offsets, or addresses in the kernel
	struct bytes path;    // empty for the kernel
};

// No CPU has more.
#define MAX_ADDRESS_FILTERS 4

struct trace_setup {
	// Nanoseconds are zero + (ticks * multiplier >> shift).
	uint64_t zero, multiplier;
	uint8_t shift;
	bool has_nanoseconds; // else they are ticks
	bool is_timeless;     // the trace cannot be compared with the times of other records

	uint32_t tsc_ticks, crystal_ticks; // in the same time; 0 if unknown
	uint8_t mtc_period;
	uint8_t nominal_ratio; // of the TSC to the bus clock; 0 if unknown

	bool is_per_cpu, is_snapshot, lacks_branches;
	struct cpu_model cpu;
	struct errata errata;
	struct address_filter filters[MAX_ADDRESS_FILTERS];
	size_t filter_count;
};

// False if the input's trace is of another kind than Intel PT.
bool trace_setup_from_perf(struct trace_setup *setup, const struct input *input);
// Applies settings as in "cpu=6/85/4,mtc-period=3". Accepts NULL.
struct unspool_error *trace_setup_parse(struct trace_setup *setup, const char *settings) MUST_CHECK;
void trace_setup_set_rate(struct trace_setup *setup, uint64_t ticks_per_millisecond);
// Whether there are filters, and the place is in none of them. `path` is NULL for the kernel.
bool trace_setup_filters_out(const struct trace_setup *setup, const char *path, uint64_t place);
struct errata errata_of(struct cpu_model cpu);

static inline uint64_t trace_time(const struct trace_setup *setup, uint64_t ticks)
{
	if (!setup->has_nanoseconds || !ticks)
		return ticks;
	return setup->zero +
	       (uint64_t)((unsigned __int128)ticks * setup->multiplier >> setup->shift);
}
