// From the names of events to the attrs that the kernel takes.
#include <ctype.h>

#include "base/arch.h"
#include "record/request.h"

#define MAX_RAW_DIGITS 16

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

// `side` has the letters u and k, or neither. A `period` of 0 stands for the request's frequency.
static struct unspool_error *add_attr(struct request *request, uint32_t type, uint64_t config,
				      const char *side, uint64_t period)
{
	struct perf_event_attr attr = request_dummy_attr();
	attr.type = type;
	attr.config = config;
	attr.freq = !period;
	attr.sample_period = period ? period : request->frequency;
	attr.exclude_kernel = strchr(side, 'u') && !strchr(side, 'k');
	attr.exclude_user = strchr(side, 'k') && !strchr(side, 'u');
	// Recent kernels take a wish for their own part of the chain as one that needs privileges.
	attr.exclude_hv = attr.exclude_callchain_kernel = attr.exclude_kernel;
	// With that field and a fixed period, a software event would be sampled every time.
	attr.sample_type |= PERF_SAMPLE_CALLCHAIN | (request->frequency ? PERF_SAMPLE_PERIOD : 0);
	if (type == PERF_TYPE_TRACEPOINT)
		attr.sample_type |= PERF_SAMPLE_RAW | (period == 1 ? PERF_SAMPLE_PERIOD : 0);
	if (!(request->flags & UNSPOOL_LIVE_FRAME_POINTERS)) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = registers_of_host();
		attr.exclude_callchain_user = 1;
	} else {
		// So that a reader knows a chain that was cut, also where the limit was changed.
		attr.sample_max_stack = MIN(kernel_setting("perf_event_max_stack", 0), UINT16_MAX);
	}
	// These happen in the kernel, so with only the user side they would never count.
	request->needs_kernel |= strchr(side, 'k') || type == PERF_TYPE_TRACEPOINT ||
				 attr_is_software(&attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
				 attr_is_software(&attr, PERF_COUNT_SW_CPU_MIGRATIONS);
	TRY_ALLOC(vec_push(&request->attrs, attr));
	return NULL;
}

// Every hit is taken, unless a period says otherwise.
static struct unspool_error *add_tracepoints(struct request *request, const char *pattern,
					     uint64_t period)
{
	size_t first = request->tracepoints.count;
	TRY(request_find_tracepoints(request, pattern));
	for (size_t i = first; i < request->tracepoints.count; i++)
		TRY(add_attr(request, PERF_TYPE_TRACEPOINT, request->tracepoints.at[i].id, "",
			     period ? period : 1));
	return NULL;
}

static bool is_raw_event(const char *name, size_t length)
{
	return tolower(*name) == 'r' && length > 1 && length <= 1 + MAX_RAW_DIGITS &&
	       strspn(name + 1, "0123456789abcdefABCDEF") == length - 1;
}

static struct unspool_error *add_event(struct request *request, const char *name, uint64_t period)
{
	const char *side = strchrnul(name, ':');
	size_t length = side - name, known = 0;
	while (known < ARRAY_SIZE(known_events) &&
	       (strncasecmp(name, known_events[known].name, length) != 0 ||
		known_events[known].name[length]))
		known++;
	bool is_generic = known < ARRAY_SIZE(known_events);
	bool has_plain_side = !*side || !side[1 + strspn(side + 1, "uk")];
	if (has_plain_side && is_generic)
		return add_attr(request, known_events[known].type, known_events[known].config, side,
				period);
	if (has_plain_side && is_raw_event(name, length))
		return add_attr(request, PERF_TYPE_RAW, strtoull(name + 1, NULL, 16), side, period);
	if (!has_plain_side && !is_generic && !is_raw_event(name, length) && !strchr(name, '/'))
		return add_tracepoints(request, name, period);
	return error_new(UNSPOOL_ERROR_USAGE,
			 "there is no event '%s'; use a generic one such as cycles, cpu-clock or "
			 "page-faults, or a raw one such as r01c2, with :u or :k if you like; or a "
			 "tracepoint such as sched:sched_switch",
			 name);
}

// A stack each time that a thread leaves the CPU, and a record of when it does and when it is back.
static struct unspool_error *add_switches(struct request *request)
{
	size_t kept = 0;
	vec_for_each(attr, &request->attrs)
		if (!attr_is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES))
			request->attrs.at[kept++] = *attr;
	request->wants_every_switch = kept < request->attrs.count;
	request->attrs.count = kept;
	TRY(add_event(request, "context-switches", 1));
	vec_last(&request->attrs)->context_switch = 1;
	return NULL;
}

struct unspool_error *request_add_events(struct request *request,
					 const struct unspool_live_opts *options)
{
	if (!(options->flags & UNSPOOL_LIVE_FRAME_POINTERS) && !registers_of_host())
		return error_new(UNSPOOL_ERROR_UNSUPPORTED,
				 "stack dumps cannot be unwound on %s; use --call-graph fp",
				 arch_name(arch_of_host()));
	char *list =
		arena_copy_string(&request->arena, options->events ? options->events : "cycles");
	TRY_ALLOC(list);
	for (char *rest, *name = strtok_r(list, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest))
		TRY(add_event(request, name, options->period));
	if (!request->attrs.count)
		return error_new(UNSPOOL_ERROR_USAGE, "no event is named");
	TRY_ALLOC(!request->tracepoints.count || request_describe_tracepoints(request));
	return options->flags & UNSPOOL_LIVE_OFF_CPU ? add_switches(request) : NULL;
}
