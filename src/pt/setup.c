#include "pt/setup.h"

#include "base/lines.h"

#if HAVE_LIBIPT
#include <intel-pt.h>
#endif

#define AUXTRACE_INTEL_PT 1
#define CONFIG_CHOOSES_BRANCHES (1 << 0)
#define CONFIG_BRANCHES (1 << 13)
#define LONGEST_MTC_PERIOD 15

// The words of perf's AUXTRACE_INFO. Older versions end early.
enum {
	INFO_TIME_SHIFT = 1,
	INFO_TIME_MULTIPLIER,
	INFO_TIME_ZERO,
	INFO_HAS_TIME_ZERO,
	INFO_TSC_MASK,
	INFO_SNAPSHOT = 8,
	INFO_PER_CPU,
	INFO_MTC_PERIOD_MASK = 11,
	INFO_TSC_TICKS,
	INFO_CRYSTAL_TICKS,
	INFO_NOMINAL_RATIO = 15,
	INFO_FILTER_SIZE,
	INFO_COUNT,
};

struct errata errata_of(struct cpu_model cpu)
{
#if HAVE_LIBIPT
	struct pt_cpu known = { pcv_intel, cpu.family, cpu.model, cpu.stepping };
	struct pt_errata errata = { 0 };
	if (cpu.family && pt_cpu_errata(&errata, &known) >= 0)
		return (struct errata){ errata.skd007, errata.skd022 };
#endif
	// With SKD007, one valid pair of CYC packets reads as an overflow. Only Skylake's kin have
	// it.
	return (struct errata){ .skd007 = !cpu.family, .skd022 = true };
}

static uint64_t take_up_to(struct cursor *c, uint64_t most)
{
	uint64_t value = take_decimal(c);
	if (value > most)
		cursor_fail(c);
	return value;
}

static struct cpu_model take_cpu_model(struct cursor *c, const char *separator)
{
	struct cpu_model cpu = { .family = take_up_to(c, UINT16_MAX) };
	take_if_next(c, separator);
	cpu.model = take_up_to(c, UINT8_MAX);
	cpu.stepping = take_if_next(c, separator) ? take_up_to(c, UINT8_MAX) : 0;
	return c->failed ? (struct cpu_model){ 0 } : cpu;
}

static struct cpu_model recorded_cpu(const struct input *input)
{
	vec_for_each(fact, &input->facts) {
		struct cursor c = cursor_over_string(fact->value);
		if (take_if_next(&c, "GenuineIntel,"))
			return take_cpu_model(&c, ",");
		if (take_if_next(&c, "GenuineIntel-")) { // here the model is hexadecimal
			struct cpu_model cpu = { .family = take_up_to(&c, UINT16_MAX) };
			cpu.model = take_if_next(&c, "-") ? take_hex(&c) : 0;
			return cpu;
		}
	}
	return (struct cpu_model){ 0 };
}

// perf has resolved each to "filter 0xSTART/0xSIZE@PATH", and put commas between them.
static void read_filters(struct trace_setup *setup, struct cursor text)
{
	while (text.left && setup->filter_count < MAX_ADDRESS_FILTERS) {
		const uint8_t *comma = memchr(text.at, ',', text.left);
		struct cursor c = take_cursor(&text, comma ? (size_t)(comma - text.at) : text.left);
		take_if_next(&text, ",");
		if (!take_if_next(&c, "filter "))
			continue;
		struct address_filter filter = { .start = take_hex(&c) };
		filter.size = take_if_next(&c, "/") ? take_hex(&c) : 0;
		filter.path = take_if_next(&c, "@") ? cursor_rest(&c) : (struct bytes){ 0 };
		if (!c.failed)
			setup->filters[setup->filter_count++] = filter;
	}
}

bool trace_setup_filters_out(const struct trace_setup *setup, const char *path, uint64_t place)
{
	for (size_t i = 0; i < setup->filter_count; i++) {
		const struct address_filter *filter = &setup->filters[i];
		// The filter has the path as the user typed it, and the map as the kernel knew it.
		const char *name = path ? base_name(path) : "";
		size_t length = strlen(name);
		bool is_same_file = path ? bytes_start_with(bytes_from(filter->path,
								       filter->path.size - length),
							    name, length)
					 : !filter->path.size;
		if (is_same_file && place - filter->start < filter->size)
			return false;
	}
	return setup->filter_count;
}

bool trace_setup_from_perf(struct trace_setup *setup, const struct input *input)
{
	struct cursor c = cursor_over(input->trace_setup, HOST_IS_BIG_ENDIAN);
	if (take_u64(&c) != AUXTRACE_INTEL_PT)
		return false;
	uint64_t info[INFO_COUNT], config = input->trace_config;
	for (size_t i = 0; i < INFO_COUNT; i++)
		info[i] = take_u64(&c);
	uint64_t period_mask = info[INFO_MTC_PERIOD_MASK];
	uint64_t period = period_mask ? (config & period_mask) >> __builtin_ctzll(period_mask) : 0;
	*setup = (struct trace_setup){
		.zero = info[INFO_TIME_ZERO],
		.multiplier = info[INFO_TIME_MULTIPLIER],
		.shift = info[INFO_TIME_SHIFT] & 63,
		.has_nanoseconds = info[INFO_HAS_TIME_ZERO] && info[INFO_TIME_MULTIPLIER],
		.tsc_ticks = info[INFO_TSC_TICKS],
		.crystal_ticks = info[INFO_CRYSTAL_TICKS],
		.mtc_period = MIN(period, LONGEST_MTC_PERIOD),
		.nominal_ratio = info[INFO_NOMINAL_RATIO],
		.is_per_cpu = info[INFO_PER_CPU],
		.is_snapshot = info[INFO_SNAPSHOT],
		.lacks_branches = config & CONFIG_CHOOSES_BRANCHES && !(config & CONFIG_BRANCHES),
		.cpu = recorded_cpu(input),
	};
	setup->is_timeless = !setup->has_nanoseconds || !(config & info[INFO_TSC_MASK]);
	// The bus clock is 100 MHz.
	if (!setup->nominal_ratio && setup->has_nanoseconds && setup->shift < 60)
		setup->nominal_ratio = ((UINT64_C(10) << setup->shift) + setup->multiplier / 2) /
				       setup->multiplier;
	setup->errata = errata_of(setup->cpu);
	if (info[INFO_FILTER_SIZE])
		read_filters(setup, cursor_over_string(take_string(&c)));
	return true;
}

void trace_setup_set_rate(struct trace_setup *setup, uint64_t ticks_per_millisecond)
{
	setup->shift = 40;
	setup->multiplier = ticks_per_millisecond
				    ? (UINT64_C(1000000) << setup->shift) / ticks_per_millisecond
				    : 0;
	setup->has_nanoseconds = setup->multiplier;
}

static void take_setting(struct trace_setup *setup, struct cursor *c)
{
	if (take_if_next(c, "cpu=")) {
		setup->cpu = take_cpu_model(c, "/");
	} else if (take_if_next(c, "mtc-period=")) {
		setup->mtc_period = take_up_to(c, LONGEST_MTC_PERIOD);
	} else if (take_if_next(c, "nominal-ratio=")) {
		setup->nominal_ratio = take_up_to(c, UINT8_MAX);
	} else if (take_if_next(c, "tsc-ctc=")) {
		setup->tsc_ticks = take_up_to(c, UINT32_MAX);
		setup->crystal_ticks = take_if_next(c, "/") ? take_up_to(c, UINT32_MAX) : 1;
	} else if (take_if_next(c, "tsc-khz=")) {
		trace_setup_set_rate(setup, take_decimal(c));
	} else {
		cursor_fail(c);
	}
}

struct unspool_error *trace_setup_parse(struct trace_setup *setup, const char *settings)
{
	if (!settings)
		return NULL;
	struct cursor c = cursor_over_string(settings);
	do
		take_setting(setup, &c);
	while (take_if_next(&c, ","));
	if (!c.failed && !c.left)
		return NULL;
	return error_new(UNSPOOL_ERROR_USAGE,
			 "'%s' is not a trace's set-up: give any of cpu=FAMILY/MODEL/STEPPING, "
			 "mtc-period=N, tsc-ctc=N/D, nominal-ratio=N and tsc-khz=N, with commas",
			 settings);
}
