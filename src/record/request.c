#include "record/request.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/arch.h"
#include "base/error.h"

// Not a round number, so that samples do not fall in step with a program's timers.
#define DEFAULT_FREQUENCY 999
// What to reckon with where the rate cannot be known.
#define GUESSED_FREQUENCY 8000
// The kernel's timer waits at least these nanoseconds, whatever period the samples then claim.
#define SHORTEST_CLOCK_PERIOD 10000
#define USUAL_STACK_SIZE (16 * KIB)
#define MIN_DEFAULT_DUMP (16 * KIB)
#define SAMPLE_SIZE_WITHOUT_DUMP 512
// How long the samples of a busy CPU should take to fill its ring, and how long they have to.
#define WANTED_MILLISECONDS 120
#define MIN_MILLISECONDS 30
#define SMALLEST_WANTED_RING MIB
#define LARGEST_RING (32 * MIB)
#define MAX_RING_BYTES (512 * MIB)

static const struct {
	const char *name;
	uint32_t type, config;
} known_events[] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS },
	{ "emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS },
};

// All general registers, in perf's numbering; 0 if we cannot unwind this CPU.
static uint64_t registers_of_host(void)
{
	switch (arch_of_host()) {
	case ARCH_X86_64:
		return 0xff0fff;
	case ARCH_I386:
		return 0xfff;
	case ARCH_AARCH64:
		return 0x1ffffffff;
	case ARCH_ARM:
		return 0xffff;
	case ARCH_RISCV64:
		return 0xffffffff;
	default:
		return 0;
	}
}

struct perf_event_attr request_dummy_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = LIVE_FIELDS,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC, // as JIT runtimes date their code
	};
}

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

bool attr_is_clock(const struct perf_event_attr *attr)
{
	return is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
	       is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

struct unspool_error *request_check_clock(struct perf_event_attr *attr,
					  const struct notifier *notifier)
{
	const uint64_t highest = NS_PER_SECOND / SHORTEST_CLOCK_PERIOD;
	if (!attr_is_clock(attr))
		return NULL;
	if (!attr->freq && attr->sample_period < SHORTEST_CLOCK_PERIOD)
		return error_new(
			UNSPOOL_ERROR_USAGE,
			"the period of cpu-clock and task-clock is in nanoseconds, and the "
			"kernel keeps to none under %d; give a longer one, or a frequency",
			SHORTEST_CLOCK_PERIOD);
	if (attr->freq && attr->sample_freq > highest) {
		attr->sample_freq = highest;
		notify_warning(notifier,
			       "sampling at %" PRIu64 " Hz, since the kernel's timer is no faster",
			       highest);
	}
	return NULL;
}

static struct unspool_error *add_event(struct request *request, const char *name, uint64_t period)
{
	const char *side = strchrnul(name, ':');
	size_t length = side - name, known = 0;
	while (known < ARRAY_SIZE(known_events) &&
	       (strncasecmp(name, known_events[known].name, length) != 0 ||
		known_events[known].name[length]))
		known++;
	if (known == ARRAY_SIZE(known_events) || (*side && side[1 + strspn(side + 1, "uk")]))
		return error_new(
			UNSPOOL_ERROR_USAGE,
			"there is no event '%s'; use a generic one such as cycles, "
			"cache-misses, cpu-clock or page-faults, with :u or :k if you like",
			name);
	struct perf_event_attr attr = request_dummy_attr();
	attr.type = known_events[known].type;
	attr.config = known_events[known].config;
	attr.freq = !period;
	attr.sample_period = period ? period : request->frequency;
	attr.exclude_kernel = strchr(side, 'u') && !strchr(side, 'k');
	attr.exclude_user = strchr(side, 'k') && !strchr(side, 'u');
	// Recent kernels take a wish for their own part of the chain as one that needs privileges.
	attr.exclude_hv = attr.exclude_callchain_kernel = attr.exclude_kernel;
	// With that field and a fixed period, a software event would be sampled every time.
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN | (request->frequency ? PERF_SAMPLE_PERIOD : 0);
	if (!(request->flags & UNSPOOL_LIVE_FRAME_POINTERS)) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = registers_of_host();
		attr.exclude_callchain_user = 1;
	} else {
		// So that a reader knows a chain that was cut, also where the limit was changed.
		attr.sample_max_stack = MIN(kernel_setting("perf_event_max_stack", 0), UINT16_MAX);
	}
	// These two happen in the scheduler, so with only the user side they would never count.
	request->needs_kernel |= strchr(side, 'k') ||
				 is_software(&attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
				 is_software(&attr, PERF_COUNT_SW_CPU_MIGRATIONS);
	TRY_ALLOC(vec_push(&request->attrs, attr));
	return NULL;
}

static struct unspool_error *add_events(struct request *request, const char *list, uint64_t period)
{
	AUTO_FREE char *copy = memory_copy_string(list);
	TRY_ALLOC(copy);
	for (char *rest, *name = strtok_r(copy, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest))
		TRY(add_event(request, name, period));
	return request->attrs.count ? NULL : error_new(UNSPOOL_ERROR_USAGE, "no event is named");
}

// A stack each time that a thread leaves the CPU, and a record of when it does and when it is back.
static struct unspool_error *add_switches(struct request *request)
{
	size_t kept = 0;
	vec_for_each(attr, &request->attrs)
		if (!is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES))
			request->attrs.at[kept++] = *attr;
	request->attrs.count = kept;
	TRY(add_event(request, "context-switches", 1));
	vec_last(&request->attrs)->context_switch = 1;
	return NULL;
}

static struct unspool_error *add_pids(struct request *request, const char *list)
{
	for (const char *at = list; *(at += strspn(at, ", "));) {
		char *end;
		long given = strtol(at, &end, 10);
		if (given <= 0 || given > INT32_MAX || (*end && !strchr(", ", *end)))
			return error_new(UNSPOOL_ERROR_USAGE, "'%s' is no list of process ids",
					 list);
		at = end;
		int32_t pid = (int32_t)process_status((int32_t)given, "Tgid");
		if (pid <= 0)
			return error_new(UNSPOOL_ERROR_NOT_FOUND, "there is no process %ld", given);
		bool is_new = true;
		vec_for_each(known, &request->pids)
			is_new &= *known != pid;
		TRY_ALLOC(!is_new || vec_push(&request->pids, pid));
	}
	return NULL;
}

static struct unspool_error *check_options(const struct unspool_live_opts *options)
{
	if (options->frequency && options->period)
		return error_new(UNSPOOL_ERROR_USAGE, "give a frequency or a period, not both");
	if (options->stack_size > UINT16_MAX + 1)
		return error_new(UNSPOOL_ERROR_USAGE, "a stack dump can have at most %d bytes",
				 LARGEST_RECORD);
	if (!(options->flags & UNSPOOL_LIVE_FRAME_POINTERS) && !registers_of_host())
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "stack dumps cannot be unwound on %s; use --call-graph fp",
				 arch_name(arch_of_host()));
	return NULL;
}

static uint64_t allowed_frequency(uint64_t wanted, const struct notifier *notifier)
{
	uint64_t most = kernel_setting("perf_event_max_sample_rate", INT32_MAX);
	if (wanted > most)
		notify_warning(notifier,
			       "sampling at %" PRIu64
			       " Hz, since kernel.perf_event_max_sample_rate "
			       "allows no more",
			       most);
	return MIN(wanted, most);
}

struct unspool_error *request_parse(struct request *request,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier)
{
	TRY(check_options(options));
	request->flags = options->flags;
	request->duration = options->duration;
	request->is_default_event = !options->events;
	if (!options->period)
		request->frequency = allowed_frequency(
			options->frequency ? options->frequency : DEFAULT_FREQUENCY, notifier);
	request->stack_size = MIN(align_up(options->stack_size, 8), LARGEST_RECORD);
	TRY(add_events(request, options->events ? options->events : "cycles", options->period));
	if (options->flags & UNSPOOL_LIVE_OFF_CPU)
		TRY(add_switches(request));
	TRY(add_pids(request, options->pids ? options->pids : ""));
	if (!request->pids.count == !(options->flags & UNSPOOL_LIVE_ALL_CPUS))
		return error_new(UNSPOOL_ERROR_USAGE, "record either some processes or all CPUs");
	return NULL;
}

void request_free(struct request *request)
{
	vec_free(&request->attrs);
	vec_free(&request->pids);
}

static uint64_t samples_per_second(const struct perf_event_attr *attr)
{
	if (attr->freq)
		return attr->sample_freq;
	return attr_is_clock(attr) ? NS_PER_SECOND / attr->sample_period : GUESSED_FREQUENCY;
}

static uint64_t request_samples_per_second(const struct request *request)
{
	uint64_t rate = 0;
	vec_for_each(attr, &request->attrs)
		rate += samples_per_second(attr);
	return rate;
}

uint64_t request_bytes_per_second(const struct request *request)
{
	return request_samples_per_second(request) * sysconf(_SC_NPROCESSORS_ONLN) *
	       USUAL_STACK_SIZE;
}

// A dump takes up its whole size in the ring, however little of it is used.
static uint64_t bytes_per_millisecond(const struct request *request, size_t dump_size)
{
	bool has_dumps = !(request->flags & UNSPOOL_LIVE_FRAME_POINTERS);
	return request_samples_per_second(request) *
	       (has_dumps ? MAX(dump_size, SAMPLE_SIZE_WITHOUT_DUMP) : SAMPLE_SIZE_WITHOUT_DUMP) /
	       1000;
}

size_t request_ring_size(const struct request *request, size_t cpus)
{
	size_t dump_size = request->stack_size ? request->stack_size : LARGEST_RECORD;
	uint64_t wanted = bytes_per_millisecond(request, dump_size) * WANTED_MILLISECONDS;
	size_t size = SMALLEST_WANTED_RING;
	while (size < wanted && size < LARGEST_RING && 2 * size * cpus <= MAX_RING_BYTES)
		size *= 2;
	return size;
}

void request_choose_stack_size(struct request *request, size_t ring_size)
{
	size_t size = LARGEST_RECORD + 8;
	while (size > MIN_DEFAULT_DUMP &&
	       bytes_per_millisecond(request, size) * MIN_MILLISECONDS > ring_size)
		size /= 2;
	if (!request->stack_size)
		request->stack_size = MIN(size, LARGEST_RECORD);
	vec_for_each(attr, &request->attrs)
		if (attr->sample_type & PERF_SAMPLE_STACK_USER)
			attr->sample_stack_user = request->stack_size;
}
