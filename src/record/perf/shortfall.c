// Events that follow threads miss whatever a thread does after its last sample, which is all of it
// for a short one. But they count it. So this sampler compares their counts with their samples now
// and then, and yields what is missing as a sample with a frame of its own.
#include <unistd.h>

#include "os/proc.h"
#include "record/perf/sampler.h"

#define TICKS_BETWEEN_READINGS 10 // A reading interrupts each CPU on which the program runs.
// A shortfall is shown only if it is beyond what chance and rounding would give.
#define MIN_SAMPLES 20
#define MIN_SHARE 0.05

// A record: what the kernel has counted since the start, on the side that is sampled.
struct reading {
	uint64_t time, count;
	uint32_t event_type;
	char comm[16]; // This is of the first process, which gets the sample.
};

struct followed_process {
	struct process_times first, last;
};

// What an event type had come to at its last shortfall.
struct settled {
	uint64_t count, exits;
};

struct shortfall_sampler {
	struct sampler sampler;
	struct perf_sampler *perf;

	// The draining thread owns these.
	struct followed_process *processes; // There is one for each of the request's.
	char comm[16];
	unsigned ticks;
	VEC(struct reading) readings;
	size_t listed;

	// The reader's thread owns these. There is one for each event type.
	struct settled *settled;
	size_t cpus;
};

static struct shortfall_sampler *shortfall_of(struct sampler *sampler)
{
	return container_of(sampler, struct shortfall_sampler, sampler);
}

static bool may_fall_short(const struct perf_sampler *perf, const struct perf_event_attr *attr)
{
	return misses_short_threads(attr) && !watches_whole_cpus(perf, attr);
}

static struct unspool_error *open_sampler(struct recorder *recorder, struct sampler **out)
{
	const struct request *request = &recorder->request;
	struct perf_sampler *perf = perf_sampler_in(recorder);
	bool is_needed = false;
	vec_for_each(attr, &request->attrs)
		is_needed |= may_fall_short(perf, attr);
	if (!is_needed)
		return NULL;
	struct shortfall_sampler *shortfall = NEW(struct shortfall_sampler);
	TRY_ALLOC(shortfall);
	*out = &shortfall->sampler;
	shortfall->perf = perf;
	shortfall->cpus = perf->cpus.count;
	TRY_ALLOC(shortfall->settled = NEW_ARRAY(struct settled, request->attrs.count));
	TRY_ALLOC(shortfall->processes = NEW_ARRAY(struct followed_process, request->pids.count));
	for (size_t i = 0; i < request->pids.count; i++) {
		struct followed_process *process = &shortfall->processes[i];
		process_times(request->pids.at[i], &process->first);
		process->last = process->first;
	}
	return NULL;
}

// What is read of a process stands once it is gone.
static void look_at_processes(struct shortfall_sampler *shortfall)
{
	const struct id_list *pids = &shortfall->perf->request->pids;
	CLEANUP(text_free) struct text text = { 0 };
	const char *comm = read_thread_file(pids->at[0], pids->at[0], "comm", &text);
	if (comm)
		snprintf(shortfall->comm, sizeof shortfall->comm, "%.*s", (int)text.size - 1, comm);
	for (size_t i = 0; i < pids->count; i++)
		process_times(pids->at[i], &shortfall->processes[i].last);
}

// A clock counts both sides whichever is sampled, so its count is split as the scheduler's is.
static uint64_t sampled_part(const struct shortfall_sampler *shortfall,
			     const struct perf_event_attr *attr, uint64_t count)
{
	const struct perf_sampler *perf = shortfall->perf;
	uint64_t user = 0, system = 0;
	for (size_t i = 0; i < perf->request->pids.count; i++) {
		const struct followed_process *process = &shortfall->processes[i];
		user += process->last.user - MIN(process->first.user, process->last.user);
		system += process->last.system - MIN(process->first.system, process->last.system);
	}
	if (!attr_is_clock(
		    attr)) // If a thread has two events, nothing tells what is counted twice.
		return perf->may_watch_twice ? 0 : count;
	if (perf->may_watch_twice)
		count = MIN(count, user + system);
	uint64_t sampled = (attr->exclude_user ? 0 : user) + (attr->exclude_kernel ? 0 : system);
	return sampled ? (uint64_t)((double)count * (double)sampled / (double)(user + system)) : 0;
}

static uint64_t count_of(const struct perf_sampler *perf, uint32_t event_type)
{
	uint64_t sum = 0, value_and_lost[2];
	vec_for_each(event, &perf->events)
		if (event->event_type == event_type &&
		    read(event->fd, value_and_lost, sizeof value_and_lost) > 0)
			sum += value_and_lost[0];
	return sum;
}

// The time is taken last, so that all samples of what was counted come before the reading.
static bool take_readings(struct shortfall_sampler *shortfall)
{
	const struct perf_sampler *perf = shortfall->perf;
	for (uint32_t i = 0; i < perf->request->attrs.count; i++) {
		const struct perf_event_attr *attr = &perf->request->attrs.at[i];
		if (!may_fall_short(perf, attr))
			continue;
		struct reading reading = { .count =
						   sampled_part(shortfall, attr, count_of(perf, i)),
					   .event_type = i };
		reading.time = kernel_time_by(CLOCK_MONOTONIC);
		memcpy(reading.comm, shortfall->comm, sizeof reading.comm);
		if (!vec_push(&shortfall->readings, reading))
			return false;
	}
	return true;
}

static bool tick(struct sampler *sampler)
{
	struct shortfall_sampler *shortfall = shortfall_of(sampler);
	look_at_processes(shortfall);
	return ++shortfall->ticks % TICKS_BETWEEN_READINGS || take_readings(shortfall);
}

static void stop(struct sampler *sampler)
{
	(void)take_readings(shortfall_of(sampler));
}

static bool list(struct sampler *sampler, uint64_t latest, struct listed_records *records)
{
	(void)latest; // The first look finds them all, since only this thread adds any.
	struct shortfall_sampler *shortfall = shortfall_of(sampler);
	for (; shortfall->listed < shortfall->readings.count; shortfall->listed++)
		if (!vec_push(records,
			      (struct listed_record){
				      shortfall->readings.at[shortfall->listed].time,
				      sizeof(struct reading), .position = shortfall->listed }))
			return false;
	return true;
}

static void copy(struct sampler *sampler, const struct listed_record *listed,
		 struct queued_record *queued)
{
	*(struct reading *)queued->at = shortfall_of(sampler)->readings.at[listed->position];
}

static void release(struct sampler *sampler)
{
	shortfall_of(sampler)->readings.count = shortfall_of(sampler)->listed = 0;
}

// Returns the weight that the samples lack, and `*period` gets that of one sample. What was lost or
// throttled is told of elsewhere. And no thread misses more than a period on each CPU.
static uint64_t missing_weight(const struct shortfall_sampler *shortfall,
			       const struct reading *reading, uint64_t *period)
{
	const struct input *input = &shortfall->sampler.recorder->input;
	const struct event_type *sampled = &input->event_types.at[reading->event_type];
	const struct settled *settled = &shortfall->settled[reading->event_type];
	const struct perf_attr *attr = &shortfall->perf->reader->attrs.at[reading->event_type];
	*period = sampled->samples		      ? sampled->period / sampled->samples
		  : sampled->unit == UNIT_NANOSECONDS ? attr->nominal_interval
						      : 0;
	uint64_t known =
		sampled->period + (input->lost + sampled->throttling.missed_samples) * *period;
	uint64_t most = (shortfall->perf->exits - settled->exits) * shortfall->cpus * *period;
	uint64_t missing = MIN(reading->count - MIN(known, reading->count), most);
	bool is_significant =
		missing >= MIN_SAMPLES * *period &&
		(double)missing >= MIN_SHARE * ((double)reading->count - (double)settled->count);
	return is_significant ? missing : 0;
}

static bool decode(struct sampler *sampler, const struct queued_record *record, struct arena *arena,
		   struct event *event)
{
	static const struct resolved_frame marker = { .offset = END_UNSAMPLED,
						      .module = MODULE_ID_MARKER,
						      .depth = 1 };
	struct shortfall_sampler *shortfall = shortfall_of(sampler);
	struct recorder *recorder = sampler->recorder;
	const struct reading *reading = (const struct reading *)record->at;
	uint64_t period, missing = missing_weight(shortfall, reading, &period);
	struct sample_detail *detail = missing ? ARENA_NEW(arena, struct sample_detail) : NULL;
	if (!detail)
		return false;
	shortfall->settled[reading->event_type] =
		(struct settled){ reading->count, shortfall->perf->exits };
	*detail = (struct sample_detail){
		.count = missing / period,
		.names.comm = strings_intern(&recorder->input.strings, reading->comm),
	};
	event_start(event, EVENT_SAMPLE);
	event->time = reading->time;
	event->pid = event->tid = recorder->request.pids.at[0];
	event->sample = (struct sample){ .event_type = reading->event_type,
					 .weight = missing,
					 .resolved = &marker,
					 .detail = detail };
	return true;
}

static void close_sampler(struct sampler *sampler)
{
	struct shortfall_sampler *shortfall = shortfall_of(sampler);
	free(shortfall->processes);
	free(shortfall->settled);
	vec_free(&shortfall->readings);
	free(shortfall);
}

const struct sampler_type shortfall_sampler_type = {
	.open = open_sampler,
	.list = list,
	.copy = copy,
	.release = release,
	.tick = tick,
	.stop = stop,
	.decode = decode,
	.close = close_sampler,
};
