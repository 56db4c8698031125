// A live recording as an input: first what was there already, then what the samplers report.
#include "record/live.h"

#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/version.h"
#include "record/labels.h"
#include "record/recorder.h"
#include "record/wall_clock.h"

static struct recorder *recorder_of(const struct input *input)
{
	return container_of(input, struct recorder, input);
}

void recorder_add_blind_spot(struct recorder *recorder, const char *format, ...)
{
	CLEANUP(text_free) struct text text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&text, format, arguments);
	va_end(arguments);
	if (text_string(&text))
		input_add_blind_spot(&recorder->input, text.at);
}

void recorder_show_map(struct recorder *recorder, int32_t pid, const struct map *map)
{
	vec_for_each(sampler, &recorder->samplers)
		if ((*sampler)->type->see_map)
			(*sampler)->type->see_map(*sampler, pid, map);
}

// Takes over `fd`, which may be -1, and keeps it open until the next event is read.
static void offer_file(struct recorder *recorder, int fd, struct map *map)
{
	if (fd < 0)
		return;
	recorder->offered_file = fd;
	map->has_file = true;
	map->file = fd;
}

static void withdraw_file(struct recorder *recorder)
{
	file_close(&recorder->offered_file);
	recorder->offered_file = -1;
}

static void existing_event(struct recorder *recorder, struct event *event)
{
	*event = recorder->existing.events.at[recorder->existing.read++];
	// A program that is about to be replaced is not worth opening.
	if (event->kind != EVENT_MAP || event->map.kind != MAP_USER ||
	    (recorder->request.flags & UNSPOOL_LIVE_FROM_EXEC && recorder->request.pids.count))
		return;
	offer_file(recorder, open_mapped_file(event->pid, &event->map), &event->map);
	event->map.was_there = true;
}

static void add_to_totals(struct input *input, const struct event *event)
{
	if (likely(event->kind == EVENT_SAMPLE))
		event_type_add(&input->event_types.at[event->sample.event_type],
			       sample_count(&event->sample), event->sample.weight);
	else if (event->kind == EVENT_LOSS)
		input->lost += event->lost;
}

// Returns false if the chunk's next record makes no event.
static bool record_event(struct recorder *recorder, struct arena *arena, struct event *event)
{
	const struct queued_record *record = &recorder->chunk->records[recorder->records_read++];
	struct sampler *sampler = recorder->samplers.at[record->sampler];
	bool is_event = sampler->type->decode(sampler, record, arena, event);
	event->lease = &recorder->chunk->lease;
	if (unlikely(record->file >= 0)) {
		recorder->drain.queued_files--;
		if (is_event && event->kind == EVENT_MAP)
			offer_file(recorder, record->file, &event->map);
		else
			close(record->file);
	}
	return is_event;
}

// Lets go of the chunk that was being read, and waits for the next. Returns false at the end.
static bool next_chunk(struct recorder *recorder)
{
	if (recorder->chunk) {
		free(recorder->chunk->blind_spots);
		lease_release(&recorder->chunk->lease);
	}
	recorder->records_read = 0;
	return (recorder->chunk = drain_take(&recorder->drain));
}

// Returns false once the draining thread has ended and all of its chunks have been read.
static bool queued_event(struct recorder *recorder, struct arena *arena, struct event *event)
{
	for (;;) {
		struct chunk *chunk = recorder->chunk;
		while (chunk && recorder->records_read < chunk->count)
			if (record_event(recorder, arena, event))
				return true;
		if (chunk && chunk->tick) {
			event_start(event, EVENT_TICK);
			event->time = chunk->tick;
			wall_clock_follow(&recorder->input,
					  (struct clock_step){ chunk->tick, chunk->unix_offset });
			chunk->tick = 0;
			return true;
		}
		if (!next_chunk(recorder))
			return false;
		for (char *rest = recorder->chunk->blind_spots; rest && *rest;)
			input_add_blind_spot(&recorder->input, strsep(&rest, "\n"));
	}
}

static bool concluding_event(struct recorder *recorder, struct arena *arena, struct event *event)
{
	for (; recorder->concluded < recorder->samplers.count; recorder->concluded++) {
		struct sampler *sampler = recorder->samplers.at[recorder->concluded];
		if (sampler->type->conclude && sampler->type->conclude(sampler, arena, event))
			return true;
	}
	return false;
}

// The kernel tells nothing of a process that is moved into the cgroup, so its first sample waits
// until its maps have been read from /proc.
static bool introduce_stranger(struct recorder *recorder, struct event *event)
{
	struct existing *existing = &recorder->existing;
	existing->has_ticked |= event->kind == EVENT_TICK;
	if (event->kind != EVENT_SAMPLE || members_know(&recorder->members, event->pid))
		return true;
	if (existing->has_ticked)
		strings_free(&existing->strings);
	existing->has_ticked = false;
	existing->events.count = existing->read = 0;
	if (!add_existing_process(recorder, event->pid) || !vec_push(&existing->events, *event))
		return false;
	existing_event(recorder, event);
	return true;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct recorder *recorder = recorder_of(input);
	struct existing *existing = &recorder->existing;
	if (unlikely(recorder->offered_file >= 0))
		withdraw_file(recorder);
	// This is slow, so it is left until the program runs.
	if (unlikely(recorder->sees_kernel && !existing->has_listed_kernel)) {
		existing->has_listed_kernel = true;
		TRY_ALLOC(add_existing_kernel(recorder));
	}
	if (unlikely(existing->read < existing->events.count)) {
		existing_event(recorder, event);
	} else if (likely(queued_event(recorder, arena, event))) {
		TRY_ALLOC(!recorder->request.cgroup || introduce_stranger(recorder, event));
	} else {
		TRY_ALLOC(!recorder->drain.has_failed);
		unfollowed_finish(&recorder->unfollowed, &recorder->request, input->notifier);
		if (!concluding_event(recorder, arena, event))
			event_start(event, EVENT_END);
	}
	TRY_ALLOC(members_follow(&recorder->members, input, event));
	add_to_totals(input, event);
	return NULL;
}

static void close_recorder(struct input *input)
{
	struct recorder *recorder = recorder_of(input);
	drain_cancel(&recorder->drain);
	do {
		const struct chunk *chunk = recorder->chunk;
		for (size_t i = recorder->records_read; chunk && i < chunk->count; i++)
			if (chunk->records[i].file >= 0)
				close(chunk->records[i].file);
	} while (next_chunk(recorder));
	withdraw_file(recorder);
	while (recorder->samplers.count) {
		struct sampler *sampler = recorder->samplers.at[--recorder->samplers.count];
		sampler->type->close(sampler);
	}
	vec_free(&recorder->samplers);
	drain_free(&recorder->drain);
	existing_free(&recorder->existing);
	members_free(&recorder->members);
	unfollowed_free(&recorder->unfollowed);
	request_free(&recorder->request);
}

static void hurry(struct input *input)
{
	drain_hurry(&recorder_of(input)->drain);
}

static const struct input_format live_format = {
	.name = "perf",
	.next = next_event,
	.close = close_recorder,
	.hurry = hurry,
};

bool input_is_live(const struct input *input)
{
	return input->format == &live_format;
}

bool live_offer_environment(struct input *input, const char *const *variables)
{
	struct recorder *recorder = recorder_of(input);
	const struct request *request = &recorder->request;
	if (recorder->environment || !request->pids.count ||
	    !(request->flags & UNSPOOL_LIVE_FROM_EXEC) ||
	    request->flags & UNSPOOL_LIVE_FRAME_POINTERS)
		return false;
	recorder->environment = variables;
	return true;
}

void live_allow_delay(const struct input *input)
{
	struct recorder *recorder = recorder_of(input);
	recorder->drain.is_unhurried = request_is_sparse(&recorder->request);
}

void live_stop(const struct input *input)
{
	drain_stop(&recorder_of(input)->drain);
}

const char *const *live_environment(const struct input *input)
{
	return recorder_of(input)->environment;
}

static void add_cpu_model(struct input *input)
{
	char line[256];
	FILE *cpus = fopen("/proc/cpuinfo", "re"); // all of it takes long on a large machine
	while (cpus && fgets(line, sizeof line, cpus) && *line != '\n') {
		line[strcspn(line, "\n")] = '\0';
		if (starts_with(line, "model name\t: "))
			input_add_fact(input, "cpu", strchr(line, ':') + 2);
	}
	if (cpus)
		fclose(cpus);
}

static void describe_machine(struct input *input, const char *command)
{
	struct utsname host;
	char text[32];
	input->origin.arch = arch_of_host();
	input->origin.big_endian = HOST_IS_BIG_ENDIAN;
	if (uname(&host) == 0) {
		input->origin.hostname = strings_intern(&input->strings, host.nodename);
		input->origin.kernel_release = strings_intern(&input->strings, host.release);
	}
	input->origin.recorder = RECORDER_UNSPOOL;
	input->origin.clock = (struct recording_clock){ true, wall_clock_offset() };
	input->origin.recorded.first = time_by(CLOCK_REALTIME);
	input_add_fact(input, "recorder_version", "unspool " UNSPOOL_VERSION);
	snprintf(text, sizeof text, "%ld", sysconf(_SC_NPROCESSORS_CONF));
	input_add_fact(input, "cpus", text);
	add_cpu_model(input);
	input_add_fact(input, "command", command);
	input_add_date(input, time(NULL));
}

static struct unspool_error *open_sampler(struct recorder *recorder,
					  const struct sampler_type *type)
{
	struct sampler *sampler = NULL;
	TRY_ALLOC(vec_reserve(&recorder->samplers, 1));
	struct unspool_error *error = type->open(recorder, &sampler);
	if (sampler) {
		*sampler = (struct sampler){ type, recorder };
		recorder->samplers.at[recorder->samplers.count++] = sampler;
	}
	return error;
}

static struct unspool_error *start(struct recorder *recorder,
				   const struct sampler_type *const *types,
				   const struct unspool_live_opts *options)
{
	TRY(drain_start(recorder));
	describe_machine(&recorder->input, options->command);
	if (options->labels)
		TRY(labels_add(&recorder->input, options->labels));
	TRY(request_parse(&recorder->request, options, recorder->input.notifier));
	recorder->input.tracing_data = text_bytes(&recorder->request.tracing_data);
	recorder->input.origin.is_of_some_processes = !(options->flags & UNSPOOL_LIVE_ALL_CPUS);
	for (; *types; types++)
		TRY(open_sampler(recorder, *types));
	vec_for_each(sampler, &recorder->samplers)
		if ((*sampler)->type->start)
			(*sampler)->type->start(*sampler);
	drain_begin(&recorder->drain, request_bytes_per_second(&recorder->request));
	// Only now, so that no change falls between this look and the first record.
	TRY_ALLOC(add_existing_processes(recorder) &&
		  unfollowed_start(&recorder->unfollowed, &recorder->request));
	return NULL;
}

struct unspool_error *recorder_open(const struct sampler_type *const *types,
				    const struct unspool_live_opts *options,
				    const struct notifier *notifier, struct input **out)
{
	struct recorder *recorder = NEW(struct recorder);
	TRY_ALLOC(recorder);
	struct input *input = &recorder->input;
	input->format = &live_format;
	input->name = "the recording";
	input->notifier = notifier;
	stream_open_empty(&input->stream, input->name); // The leases of chunks belong to it.
	recorder->offered_file = -1;
	struct unspool_error *error = start(recorder, types, options);
	if (error)
		input_close(input);
	else
		*out = input;
	return error;
}

struct unspool_error *live_open(const struct unspool_live_opts *options,
				const struct notifier *notifier, struct input **out)
{
	return recorder_open(options->heap ? heap_sampler_types : sampler_types, options, notifier,
			     out);
}
