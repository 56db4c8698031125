// A live recording as an input format. The records are perf's, so its reader makes events of them.
#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "record/recorder.h"
#include "source/formats.h"

// A thread's number may have passed to a new thread, which other events watch, after this long.
#define WATCHER_LIFETIME NS_PER_SECOND

// Two events that watch the same thread both report all that it does. The first to speak counts.
static bool is_repeat(struct recorder *recorder, const struct perf_record *record,
		      const struct event *event)
{
	bool is_sample = event->kind == EVENT_SAMPLE;
	struct watcher now = { perf_word_at(&record->body, is_sample, is_sample ? 0 : 8),
			       event->time, event->tid, event->cpu,
			       is_sample ? event->sample.event_type : NONE };
	uint64_t hash = hash_mix(hash_pair(now.tid, now.cpu), now.event_type);
	table_for_each_match(index, &recorder->watcher_table, hash) {
		struct watcher *known = &recorder->watchers.at[index];
		if (known->tid != now.tid || known->cpu != now.cpu ||
		    known->event_type != now.event_type)
			continue;
		if (known->id != now.id && now.time < known->time + WATCHER_LIFETIME)
			return true;
		*known = now;
		return false;
	}
	(void)table_push(&recorder->watcher_table, hash, &recorder->watchers, now);
	return false;
}

PRINTF_LIKE(2, 3) static void add_blind_spot(struct recorder *recorder, const char *format, ...)
{
	CLEANUP(text_free) struct text text = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_format_list(&text, format, arguments);
	va_end(arguments);
	if (text_string(&text))
		input_add_blind_spot(recorder->perf.input, text.at);
}

// Takes over `fd`, which may be -1.
static void offer_file(struct recorder *recorder, int fd, struct map *map)
{
	if (fd < 0)
		return;
	recorder->held_fd = fd;
	snprintf(recorder->held_path, sizeof recorder->held_path, "/proc/self/fd/%d",
		 recorder->held_fd);
	map->open_path = recorder->held_path;
}

static void let_go(int *fd)
{
	file_close(fd);
	*fd = -1;
}

// The kernel ends a process's events as it starts a program with other privileges, and reports that
// as an exit. No real exit comes before the program's first map, unless the process is killed.
// Returns whether `event` is such an exit.
static bool is_privileged_exec(struct recorder *recorder, const struct event *event)
{
	if (event->kind == EVENT_LOSS) // The map may be among what was lost.
		recorder->execs.count = 0;
	if (event->kind == EVENT_EXEC) {
		struct unfinished_exec exec = { event->pid };
		snprintf(exec.name, sizeof exec.name, "%s", event->name.name);
		(void)vec_push(&recorder->execs, exec);
	}
	if (event->kind != EVENT_MAP && event->kind != EVENT_EXIT)
		return false;
	vec_for_each(exec, &recorder->execs) {
		if (exec->pid != event->tid)
			continue;
		if (event->kind == EVENT_EXIT && recorder->request.pids.count)
			add_blind_spot(
				recorder,
				"'%s' and its children were not sampled: the kernel stops "
				"following a process that runs a setuid, setgid or otherwise "
				"privileged program; record with -a, or as that program's user",
				exec->name);
		*exec = recorder->execs.at[--recorder->execs.count];
		return event->kind == EVENT_EXIT;
	}
	return false;
}

static bool kernel_record_event(struct recorder *recorder, const struct perf_record *record,
				struct arena *arena, struct event *event)
{
	struct cursor unused;
	bool is_event = record->type == PERF_RECORD_SAMPLE
				? perf_parse_sample(&recorder->perf, record, arena, event, &unused)
				: perf_kernel_record_event(&recorder->perf, record, arena, event);
	if (!is_event || (unlikely(recorder->may_watch_twice) &&
			  (event->kind == EVENT_SAMPLE || event->kind == EVENT_SWITCH) &&
			  is_repeat(recorder, record, event)))
		return false;
	struct input *input = recorder->perf.input;
	if (likely(event->kind == EVENT_SAMPLE)) {
		event_type_add(&input->event_types.at[event->sample.event_type], 1,
			       event->sample.weight);
	} else if (is_privileged_exec(recorder, event)) {
		return recorder->request.pids.count; // The events of whole CPUs go on seeing it.
	} else if (event->kind == EVENT_LOSS) {
		input->lost += event->lost;
	} else if (event->kind == EVENT_MAP) {
		offer_file(recorder, recorder->next_held_fd, &event->map);
		recorder->next_held_fd = -1;
	}
	return true;
}

static bool record_event(struct recorder *recorder, struct perf_record *record, struct arena *arena,
			 struct event *event)
{
	switch (record->type) {
	case RECORD_TICK:
		event_start(event, EVENT_TICK);
		event->time = take_u64(&record->body);
		return true;
	case RECORD_HELD_FILE:
		let_go(&recorder->next_held_fd);
		recorder->next_held_fd = (int)take_u64(&record->body);
		recorder->drain.queued_files--;
		return false;
	case RECORD_NEXT_EVENT_TYPE:
		recorder->next_event_type = take_u64(&record->body);
		return false;
	case RECORD_EVENT_ID:
		if (!perf_add_id(&recorder->perf, take_u64(&record->body),
				 recorder->next_event_type))
			memory_note_failure();
		return false;
	case RECORD_LATE_CPU:
		add_blind_spot(recorder,
			       "CPU %" PRIu64
			       " came online, and its first moments were not sampled",
			       take_u64(&record->body));
		return false;
	case RECORD_UNWATCHED_CPU:
		add_blind_spot(recorder,
			       "CPU %" PRIu64
			       " was added during the recording, and was not sampled",
			       take_u64(&record->body));
		return false;
	default:
		return kernel_record_event(recorder, record, arena, event);
	}
}

// Waits for one; false at the end.
static bool next_record(struct recorder *recorder, struct perf_record *record)
{
	struct cursor *c = &recorder->unread;
	if (!c->left) {
		lease_release(recorder->chunk ? &recorder->chunk->lease : NULL);
		if (!(recorder->chunk = drain_take(recorder)))
			return false;
		*c = cursor_over(
			(struct bytes){ recorder->chunk->bytes, recorder->chunk->lease.size },
			false);
	}
	*record = (struct perf_record){ .lease = &recorder->chunk->lease,
					.file = recorder->perf.input->name };
	record->type = take_u32(c);
	record->misc = take_u16(c);
	record->body = take_cursor(c, (uint64_t)take_u16(c) - RECORD_HEADER_SIZE);
	return true;
}

static void existing_event(struct recorder *recorder, struct event *event)
{
	*event = recorder->existing.at[recorder->existing_read++];
	// A program that is about to be replaced is not worth opening.
	if (event->kind != EVENT_MAP || event->map.kind != MAP_USER ||
	    (recorder->request.flags & UNSPOOL_LIVE_FROM_EXEC && recorder->request.pids.count))
		return;
	offer_file(recorder, open_mapped_file(event->pid, &event->map), &event->map);
	event->map.was_there = true;
}

// The kernel tells of a loss with the next record that fits, so the last ones have to be asked for.
static struct unspool_error *last_event(struct recorder *recorder, struct event *event)
{
	struct input *input = recorder->perf.input;
	event_start(event, EVENT_END);
	if (recorder->has_ended)
		return NULL;
	recorder->has_ended = true;
	TRY_ALLOC(!recorder->drain.has_failed);
	uint64_t dropped = count_dropped_records(recorder);
	if (dropped > input->lost) {
		event->kind = EVENT_LOSS;
		event->lost = dropped - input->lost;
		input->lost = dropped;
	}
	return NULL;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct recorder *recorder = input->reader;
	if (unlikely(recorder->held_fd >= 0))
		let_go(&recorder->held_fd);
	// This is slow, so it is left until the program runs.
	if (unlikely(recorder->sees_kernel && !recorder->has_listed_kernel)) {
		recorder->has_listed_kernel = true;
		TRY_ALLOC(add_existing_kernel(recorder));
	}
	if (unlikely(recorder->existing_read < recorder->existing.count)) {
		existing_event(recorder, event);
		return NULL;
	}
	for (struct perf_record record; next_record(recorder, &record);)
		if (record_event(recorder, &record, arena, event))
			return NULL;
	return last_event(recorder, event);
}

static void close_recorder(struct input *input)
{
	struct recorder *recorder = input->reader;
	drain_cancel(&recorder->drain);
	for (struct perf_record record; next_record(recorder, &record);)
		if (record.type == RECORD_HELD_FILE)
			close((int)take_u64(&record.body));
	let_go(&recorder->held_fd);
	let_go(&recorder->next_held_fd);
	let_go(&recorder->drain.stop_fd);
	let_go(&recorder->drain.queue[0]);
	vec_for_each(event, &recorder->events)
		close(event->fd);
	rings_close(recorder);
	vec_free(&recorder->request.attrs);
	vec_free(&recorder->request.pids);
	vec_free(&recorder->cpus);
	vec_free(&recorder->rings);
	vec_free(&recorder->events);
	vec_free(&recorder->execs);
	vec_free(&recorder->drain.notes);
	vec_free(&recorder->existing);
	vec_free(&recorder->watchers);
	table_free(&recorder->watcher_table);
	hash_set_free(&recorder->drain.held);
	text_free(&recorder->kallsyms);
	perf_format.close(input);
}

static const struct input_format live_format = {
	.name = "perf",
	.next = next_event,
	.close = close_recorder,
};

bool input_is_live(const struct input *input)
{
	return input->format == &live_format;
}

void live_stop(const struct input *input)
{
	drain_stop(&((const struct recorder *)input->reader)->drain);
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
	input_add_fact(input, "recorder_version", "unspool " UNSPOOL_VERSION);
	snprintf(text, sizeof text, "%ld", sysconf(_SC_NPROCESSORS_CONF));
	input_add_fact(input, "cpus", text);
	add_cpu_model(input);
	input_add_fact(input, "command", command);
	input_add_date(input, time(NULL));
}

static struct unspool_error *start(struct recorder *recorder,
				   const struct unspool_live_opts *options)
{
	struct input *input = recorder->perf.input;
	struct request *request = &recorder->request;
	describe_machine(input, options->command);
	TRY(request_parse(request, options, input->notifier));
	TRY(drain_start(recorder));
	TRY(rings_open(recorder));
	request_choose_stack_size(request, recorder->rings.at[RING_OF_SAMPLES].size);
	TRY(attach_events(recorder));
	if (recorder->is_denied_kernel)
		notify_warning(
			input->notifier,
			"recording user stacks only, since kernel.perf_event_paranoid is %ld; for "
			"the kernel too, run this with sudo, or run `sudo sysctl "
			"kernel.perf_event_paranoid=1`",
			kernel_setting("perf_event_paranoid", 2));
	if (!(request->flags & UNSPOOL_LIVE_FROM_EXEC) || !request->pids.count)
		set_events_running(recorder, true);
	drain_begin(&recorder->drain);
	// Only now, so that no change falls between this look and the first record.
	TRY_ALLOC(add_existing_processes(recorder));
	return NULL;
}

struct unspool_error *live_open(const struct unspool_live_opts *options,
				const struct notifier *notifier, struct input **out)
{
	struct input *input = NEW(struct input);
	struct recorder *recorder = input ? NEW(struct recorder) : NULL;
	if (!recorder) {
		free(input);
		return error_no_memory();
	}
	input->format = &live_format;
	input->reader = recorder;
	input->name = "the recording";
	input->notifier = notifier;
	stream_open_empty(&input->stream, input->name); // for the leases of chunks
	recorder->perf.input = input;
	recorder->held_fd = recorder->next_held_fd = -1;
	recorder->drain.stop_fd = recorder->drain.queue[0] = -1;
	struct unspool_error *error = start(recorder, options);
	if (error)
		input_close(input);
	else
		*out = input;
	return error;
}
