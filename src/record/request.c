#include "record/request.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"

// Not a round number, so that samples do not fall in step with a program's timers.
#define DEFAULT_FREQUENCY 999
// Waits have a cost of their own. In a virtual machine, this gives 2% of the CPU back for that.
#define FREQUENCY_BESIDE_WAITS 499
#define MAX_SPARSE_FREQUENCY 100
// What to reckon with where the rate cannot be known.
#define GUESSED_FREQUENCY 8000
// The kernel's timer waits at least these nanoseconds, whatever period the samples then claim.
#define SHORTEST_CLOCK_PERIOD 10000
#define MAX_HEAP_SAMPLING (UINT64_C(1) << 40)
#define USUAL_STACK_SIZE (16 * KIB)
#define MIN_DEFAULT_DUMP (16 * KIB)
#define SAMPLE_SIZE_WITHOUT_DUMP 512
// How long the samples of a busy CPU should take to fill its ring, and how long they have to.
#define WANTED_MILLISECONDS 120
#define MIN_MILLISECONDS 30
#define SMALLEST_WANTED_RING MIB
#define LARGEST_RING (32 * MIB)
#define MAX_RING_BYTES (512 * MIB)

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

bool attr_is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

bool attr_is_clock(const struct perf_event_attr *attr)
{
	return attr_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
	       attr_is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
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

static struct unspool_error *check_heap_options(const struct unspool_live_opts *options)
{
	if (!(options->flags & UNSPOOL_LIVE_FROM_EXEC))
		return error_new(
			UNSPOOL_ERROR_USAGE,
			"--heap has to start the program, to preload a library into it; for "
			"one that runs already, -e page-faults shows where its memory grows");
	if (options->events || options->frequency || options->period ||
	    options->flags & (UNSPOOL_LIVE_OFF_CPU | UNSPOOL_LIVE_FRAME_POINTERS))
		return error_new(
			UNSPOOL_ERROR_USAGE,
			"--heap samples allocations alone, and does not go with -e, -F, -c, "
			"--off-cpu or --call-graph fp; its rate is --heap=BYTES");
	if (options->heap > MAX_HEAP_SAMPLING)
		return error_new(UNSPOOL_ERROR_USAGE, "--heap takes at most %" PRIu64 " bytes",
				 MAX_HEAP_SAMPLING);
	return NULL;
}

static struct unspool_error *check_options(const struct unspool_live_opts *options)
{
	if (options->heap)
		TRY(check_heap_options(options));
	if (options->frequency && options->period)
		return error_new(UNSPOOL_ERROR_USAGE, "give a frequency or a period, not both");
	if (options->stack_size > UINT16_MAX + 1)
		return error_new(UNSPOOL_ERROR_USAGE, "a stack dump can have at most %d bytes",
				 LARGEST_RECORD);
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
	request->heap = options->heap;
	request->program = options->program;
	uint64_t usual =
		options->flags & UNSPOOL_LIVE_OFF_CPU ? FREQUENCY_BESIDE_WAITS : DEFAULT_FREQUENCY;
	if (!options->period && !options->heap)
		request->frequency = allowed_frequency(options->frequency ?: usual, notifier);
	request->stack_size = MIN(align_up(options->stack_size, 8), LARGEST_RECORD);
	if (!options->heap)
		TRY(request_add_events(request, options));
	return request_add_targets(request, options);
}

void request_free(struct request *request)
{
	vec_free(&request->attrs);
	vec_free(&request->pids);
	vec_free(&request->tracepoints);
	text_free(&request->tracing_data);
	arena_free(&request->arena);
	if (request->cgroup)
		close(request->cgroup_fd);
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

bool request_is_sparse(const struct request *request)
{
	return request->attrs.count && !(request->flags & UNSPOOL_LIVE_OFF_CPU) &&
	       request_samples_per_second(request) <= MAX_SPARSE_FREQUENCY;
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
