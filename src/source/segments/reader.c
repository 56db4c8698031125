// One segment is open at a time. All are put on the clock of the first, by way of the wall clock,
// so that times go on across a restart of the machine.
#include "source/segments/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "model/event_name.h"
#include "source/formats.h"
#include "source/segments/adopt.h"
#include "source/segments/list.h"

struct folder_reader {
	struct input *input;
	struct segment_list segments;
	size_t opened;
	struct adopted adopted;
	struct notifier notifier; // The segments tell this one.
	struct strings warnings;
	struct table events_by_name;

	// The rest is of the segment that is being read.
	struct input *segment; // This is NULL at the end.
	struct text path;
	uint64_t last_time;
	bool is_growing, has_same_tracepoints;
	VEC(uint32_t) event_types; // These are the folder's numbers.
};

// All segments of a recorder may have the same to say, so each warning is passed on once.
static void pass_warning(void *context, const char *message)
{
	struct folder_reader *reader = context;
	size_t known = reader->warnings.all.count;
	const char *cause =
		message + (starts_with(message, reader->path.at) ? reader->path.size : 0);
	if (!reader->is_growing && strings_add(&reader->warnings, cause) == known)
		notify_warning(reader->input->notifier, "%s", message);
}

static bool is_being_written(const char *path)
{
	struct flock lock = { .l_type = F_RDLCK };
	CLEANUP(file_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool map_event_type(struct folder_reader *reader, struct event_type event_type)
{
	struct input *input = reader->input;
	event_type.name = adopt_string(&reader->adopted, event_type.name);
	size_t place = reader->event_types.count;
	if (place < input->event_types.count &&
	    input->event_types.at[place].name == event_type.name)
		return vec_push(&reader->event_types, place);
	uint64_t hash = hash_u64((uintptr_t)event_type.name);
	table_for_each_match(known, &reader->events_by_name, hash)
		if (input->event_types.at[known].name == event_type.name)
			return vec_push(&reader->event_types, known);
	event_type.samples = event_type.period = event_type.declared_weight = 0;
	event_type.throttling = (struct throttling){ 0 };
	return event_type.name && vec_push(&reader->event_types, input->event_types.count) &&
	       table_push(&reader->events_by_name, hash, &input->event_types, event_type) != NONE;
}

// The first segment describes them all.
static void adopt_description(struct folder_reader *reader)
{
	const struct input *segment = reader->segment;
	const struct origin *given = &segment->origin;
	struct input *input = reader->input;
	struct adopted *adopted = &reader->adopted;
	input->origin = (struct origin){
		.recorder = given->recorder,
		.arch = given->arch,
		.big_endian = given->big_endian,
		.hostname = adopt_string(adopted, given->hostname),
		.kernel_release = adopt_string(adopted, given->kernel_release),
		.clock = { true, clock_offset_at(&given->clock, 1) },
		.recorded = input->origin.recorded,
		.has_resolved_stacks = true,
	};
	vec_for_each(fact, &segment->facts)
		(void)vec_push(&input->facts,
			       (struct fact){ adopt_string(adopted, fact->key),
					      adopt_string(adopted, fact->value),
					      adopt_string(adopted, fact->public_value) });
	struct bytes data = segment->tracing_data;
	if (data.size)
		input->tracing_data =
			(struct bytes){ (uint8_t *)arena_copy(&adopted->arena, data.at, data.size),
					data.size };
}

static bool take_in_segment(struct folder_reader *reader)
{
	struct input *input = reader->input, *segment = reader->segment;
	if (!input->origin.has_resolved_stacks)
		adopt_description(reader);
	input->stream.stored_size += segment->stream.stored_size;
	reader->event_types.count = 0;
	vec_for_each(event_type, &segment->event_types)
		if (!map_event_type(reader, *event_type))
			return false;
	if (!adopt_segment(&reader->adopted, segment->reader))
		return false;
	struct bytes data = segment->tracing_data;
	reader->has_same_tracepoints =
		data.size == input->tracing_data.size &&
		(!data.size || !memcmp(data.at, input->tracing_data.at, data.size));
	return true;
}

// One that the recorder has only just made, or has deleted since it was listed, is no damage.
static struct unspool_error *open_segment(struct folder_reader *reader, struct segment segment)
{
	reader->path.size = 0;
	text_format(&reader->path, "%s/%s", reader->input->name, segment_name(segment).text);
	const char *path = text_string(&reader->path);
	TRY_ALLOC(path);
	reader->is_growing = is_being_written(path);
	struct unspool_error *error = input_open(path, &reader->notifier, &reader->segment);
	const struct input *opened = reader->segment;
	if (opened && opened->format == &packed_format && opened->origin.has_resolved_stacks &&
	    opened->origin.clock.has_unix_offset) {
		TRY_ALLOC(take_in_segment(reader));
		return NULL;
	}
	if (error && (memory_failure() || unspool_error_errno(error) == EACCES))
		return error;
	if (!reader->is_growing && access(path, F_OK) == 0)
		input_damaged(reader->input, path, 0, "the segment is left out: %s",
			      error ? unspool_error_message(error) : "it has no names or no clock");
	unspool_error_free(error);
	input_close(reader->segment);
	reader->segment = NULL;
	return NULL;
}

static struct unspool_error *open_next(struct folder_reader *reader)
{
	while (!reader->segment && reader->opened < reader->segments.count)
		TRY(open_segment(reader, reader->segments.at[reader->opened++]));
	return NULL;
}

static void close_segment(struct folder_reader *reader)
{
	struct input *input = reader->input, *segment = reader->segment;
	input->lost = saturating_add(input->lost, segment->lost);
	input->bytes_done += segment->bytes_total;
	for (size_t i = 0; i < reader->event_types.count; i++) {
		struct throttling *sum =
			&input->event_types.at[reader->event_types.at[i]].throttling;
		const struct throttling *more = &segment->event_types.at[i].throttling;
		sum->pauses += more->pauses;
		sum->nanoseconds += more->nanoseconds;
		sum->missed_samples += more->missed_samples;
	}
	if (segment->damage.places && !reader->is_growing) {
		input->damage.places += segment->damage.places;
		input->damage.is_unmeasured = true;
	}
	const struct notifier *notifier = input->notifier, silent = { 0 };
	input->notifier = reader->is_growing ? notifier : &silent; // The segment has warned.
	vec_for_each(text, &segment->blind_spots)
		input_add_blind_spot(input, *text);
	input->notifier = notifier;
	input_close(segment);
	reader->segment = NULL;
}

static uint64_t folder_time(const struct folder_reader *reader, uint64_t time)
{
	int64_t shift = (int64_t)((uint64_t)clock_offset_at(&reader->segment->origin.clock, time) -
				  (uint64_t)reader->input->origin.clock.unix_offset);
	return shift < 0 && -(uint64_t)shift >= time ? 1 : time + shift;
}

// Returns false if the event is left out.
static bool translate(struct folder_reader *reader, struct event *event)
{
	struct sample *sample = &event->sample;
	event->time = event->time ? folder_time(reader, event->time) : 0;
	reader->last_time = MAX(reader->last_time, event->time);
	if (event->kind != EVENT_SAMPLE)
		return packed_word(WORDS_OF_EVENTS, event->kind) && event->kind != EVENT_COUNTER &&
		       event->kind != EVENT_TICK;
	if (sample->event_type >= reader->event_types.count)
		return false;
	sample->event_type = reader->event_types.at[sample->event_type];
	struct event_type *event_type = &reader->input->event_types.at[sample->event_type];
	event_type_add(event_type, sample_count(sample), sample->weight);
	if (event_type->raw_kind == RAW_TRACEPOINT && !reader->has_same_tracepoints)
		sample->raw = (struct bytes){ 0 }; // Its fields would be read by the wrong layout.
	return true;
}

// The sample of a wait that is going on has the time of its start in its raw bytes, which by now
// are our own copy.
static void translate_open_wait(const struct folder_reader *reader, const struct sample *sample)
{
	if (sample->weight || sample->raw.size < sizeof(uint64_t) ||
	    !event_name_is_of_waits(reader->input->event_types.at[sample->event_type].name))
		return;
	bool swaps = reader->input->origin.big_endian != HOST_IS_BIG_ENDIAN;
	struct cursor c = cursor_over(sample->raw, swaps);
	uint64_t since = folder_time(reader, take_u64(&c));
	since = swaps ? __builtin_bswap64(since) : since;
	memcpy((uint8_t *)sample->raw.at, &since, sizeof since);
}

// Each segment ends with a tick, also one that its recorder did not finish.
static struct unspool_error *end_segment(struct folder_reader *reader, struct event *event)
{
	event_start(event, EVENT_TICK);
	event->time = reader->last_time;
	reader->last_time = 0;
	close_segment(reader);
	return open_next(reader);
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct folder_reader *reader = input->reader;
	while (reader->segment) {
		TRY(input_next(reader->segment, arena, event));
		if (event->kind == EVENT_END)
			return end_segment(reader, event);
		if (translate(reader, event)) {
			TRY_ALLOC(adopt_event(&reader->adopted, event, arena));
			if (event->kind == EVENT_SAMPLE)
				translate_open_wait(reader, &event->sample);
			return NULL;
		}
	}
	event_start(event, EVENT_END);
	return NULL;
}

static void close_reader(struct input *input)
{
	struct folder_reader *reader = input->reader;
	input_close(reader->segment);
	vec_free(&reader->segments);
	adopted_free(&reader->adopted);
	strings_free(&reader->warnings);
	table_free(&reader->events_by_name);
	text_free(&reader->path);
	vec_free(&reader->event_types);
	free(reader);
}

static const struct input_format folder_format = {
	.name = "perf",
	.next = next_event,
	.close = close_reader,
};

static struct unspool_error *choose_segments(struct folder_reader *reader,
					     const struct segment_list *all,
					     const struct wall_range *range)
{
	struct unix_span *recorded = &reader->input->origin.recorded;
	recorded->first = UINT64_MAX;
	vec_for_each(segment, all) {
		recorded->first = MIN(recorded->first, segment->start * NS_PER_SECOND);
		recorded->last =
			MAX(recorded->last, (segment->start + segment->seconds) * NS_PER_SECOND);
	}
	struct unix_span wanted = wall_range_settle(range, *recorded);
	vec_for_each(segment, all) {
		struct unix_span span = segment_span(all, segment);
		if (span.first <= wanted.last && span.last >= wanted.first)
			TRY_ALLOC(vec_push(&reader->segments, *segment));
	}
	if (reader->segments.count)
		return NULL;
	return error_new(UNSPOOL_ERROR_NOT_FOUND,
			 "%s: has no segment in that range of time; it covers %s to %s",
			 reader->input->name, wall_time_text(recorded->first).text,
			 wall_time_text(recorded->last).text);
}

static struct unspool_error *open_reader(struct input *input, const char *path,
					 const struct segment_list *all,
					 const struct wall_range *range)
{
	struct folder_reader *reader = input->reader = NEW(struct folder_reader);
	TRY_ALLOC(reader);
	input->format = &folder_format;
	reader->input = reader->adopted.input = input;
	reader->notifier = (struct notifier){ pass_warning, NULL, reader };
	TRY_ALLOC(input->name = strings_intern(&input->strings, path));
	TRY(choose_segments(reader, all, range));
	TRY(open_next(reader));
	if (!reader->segment)
		return error_new(UNSPOOL_ERROR_INPUT, "%s: has no segment that can be read", path);
	char count[24];
	snprintf(count, sizeof count, "%zu", reader->segments.count);
	input_add_fact(input, "segments", count);
	return NULL;
}

struct unspool_error *segments_open(const char *path, const struct wall_range *range,
				    const struct notifier *notifier, struct input **out)
{
	AUTO_VEC struct segment_list all = { 0 };
	*out = NULL;
	TRY_ALLOC(same_string(path, "-") || segments_list(path, &all) != ENOMEM);
	if (!all.count)
		return NULL;
	struct input *input = NEW(struct input);
	TRY_ALLOC(input);
	input->notifier = notifier;
	stream_open_empty(&input->stream, "a folder");
	struct unspool_error *error = open_reader(input, path, &all, range);
	if (error)
		input_close(input);
	else
		*out = input;
	return error;
}
