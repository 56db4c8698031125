// The fields of the profile itself, and the two passes over them.
#include "source/pprof/reader.h"

#include <inttypes.h>

#include "source/formats.h"

static bool is_message_field(uint64_t number)
{
	return number < PROFILE_STRING || number == PROFILE_PERIOD_TYPE;
}

static bool has_right_wire_type(const struct field *field)
{
	return field->number == PROFILE_COMMENT || field->number > PROFILE_DOC_URL ||
	       field->is_sized ==
		       (is_message_field(field->number) || field->number == PROFILE_STRING);
}

// Of the messages that a profile holds, only samples and locations have fields with a size.
static bool could_be_message(const struct field *outer)
{
	struct cursor c = cursor_over(outer->bytes, false);
	bool is_type = outer->number == PROFILE_SAMPLE_TYPE || outer->number == PROFILE_PERIOD_TYPE;
	for (struct field field; take_field(&c, &field);)
		if ((is_type && field.number > TYPE_UNIT) ||
		    (field.is_sized && outer->number != PROFILE_SAMPLE &&
		     outer->number != PROFILE_LOCATION))
			return false;
	return !c.failed;
}

// The format has no magic number. A few sound messages, or the empty string that its table starts
// with, take the place of one.
static bool recognises(struct bytes head)
{
	struct cursor c = cursor_over(head, false);
	unsigned evidence = 0;
	bool has_string = false;
	for (struct field field; evidence < 3 && take_field(&c, &field);) {
		if (field.number > PROFILE_DOC_URL || !has_right_wire_type(&field))
			return false;
		if (is_message_field(field.number)) {
			if (!could_be_message(&field))
				return false;
			evidence += field.bytes.size > 0;
		} else if (field.number == PROFILE_STRING && !has_string) {
			if (field.bytes.size)
				return false;
			has_string = true;
			evidence++;
		}
	}
	return evidence;
}

const char *pprof_string(struct pprof_reader *reader, uint64_t index, const uint8_t *at)
{
	if (likely(index < reader->strings.count))
		return reader->strings.at[index];
	pprof_damaged(reader, at, "this refers to string %" PRIu64 ", and there are only %zu",
		      index, reader->strings.count);
	return "";
}

static struct unspool_error *check_room(struct pprof_reader *reader, const struct field *field,
					size_t count, size_t limit, const char *what)
{
	return count < limit ? NULL
			     : input_error(reader->input, pprof_offset(reader, field->bytes.at),
					   "the profile has more than %zu %s", limit, what);
}

static struct unspool_error *note_message(struct pprof_reader *reader, const struct field *field,
					  struct messages *messages, size_t limit, const char *what)
{
	TRY(check_room(reader, field, messages->count, limit, what));
	TRY_ALLOC(vec_push(messages, field->bytes));
	return NULL;
}

static struct unspool_error *note_string(struct pprof_reader *reader, const struct field *field)
{
	TRY(check_room(reader, field, reader->strings.count, MAX_TABLE_ENTRIES, "strings"));
	size_t size = MIN(field->bytes.size, LIMIT_NAME_LENGTH);
	const char *copy = size ? arena_copy(&reader->arena, field->bytes.at, size) : "";
	TRY_ALLOC(copy && vec_push(&reader->strings, copy));
	return NULL;
}

static struct unspool_error *note_field(struct pprof_reader *reader, const struct field *field)
{
	switch (field->number) {
	case PROFILE_SAMPLE_TYPE:
		return note_message(reader, field, &reader->sample_types, MAX_SAMPLE_TYPES,
				    "sample types");
	case PROFILE_MAPPING:
		return note_message(reader, field, &reader->mappings, MAX_MAPPINGS, "mappings");
	case PROFILE_LOCATION:
		return note_message(reader, field, &reader->locations, MAX_TABLE_ENTRIES,
				    "locations");
	case PROFILE_FUNCTION:
		return note_message(reader, field, &reader->functions, MAX_TABLE_ENTRIES,
				    "functions");
	case PROFILE_STRING:
		return note_string(reader, field);
	case PROFILE_SAMPLE:
		pprof_survey_sample(reader, field->bytes);
		break;
	case PROFILE_PERIOD_TYPE:
		reader->period_type = field->bytes;
		break;
	case PROFILE_COMMENT:
		for (struct cursor c = field_varints(field); c.left;)
			TRY_ALLOC(vec_push(&reader->comments, take_uleb(&c)));
		break;
	default:
		if (field->number < ARRAY_SIZE(reader->scalars))
			reader->scalars[field->number] = field->value;
	}
	return NULL;
}

// Gives back the pages behind a field, so that memory does not follow the size of the file.
static void advance_to(struct input *input, const uint8_t *at)
{
	stream_skip(&input->stream, at - input->stream.unread.at);
}

static struct unspool_error *survey_file(struct pprof_reader *reader)
{
	struct input *input = reader->input;
	struct bytes file = input->stream.file.bytes;
	struct cursor c = cursor_over(file, false);
	const uint8_t *end = c.at;
	for (struct field field; take_field(&c, &field) && has_right_wire_type(&field);
	     end = c.at) {
		advance_to(input, end);
		TRY(note_field(reader, &field));
	}
	size_t sound = end - file.at;
	reader->rest = cursor_over(bytes_slice(file, 0, sound), false);
	if (!reader->strings.count)
		return input_error(input, sound, "the profile %s before its table of strings",
				   sound < file.size ? "is cut or damaged" : "ends");
	if (sound < file.size)
		pprof_damaged(reader, end, "a field is cut or damaged, so the rest is left out");
	return NULL;
}

// Some converters put the recorded command line in a comment, so none has a public value.
static bool add_comments(struct pprof_reader *reader)
{
	CLEANUP(text_free) struct text all = { 0 };
	for (size_t i = 0; i < reader->comments.count && all.size < LIMIT_NAME_LENGTH; i++)
		text_format(&all, "%s%s", i ? "; " : "",
			    pprof_string(reader, reader->comments.at[i], NULL));
	if (!all.size)
		return !all.failure;
	struct fact fact = { "comment", arena_copy(&reader->arena, all.at, all.size) };
	return fact.value && vec_push(&reader->input->facts, fact);
}

static void add_period(struct pprof_reader *reader)
{
	struct scalars type;
	int64_t period = reader->scalars[PROFILE_PERIOD];
	if (period <= 0 || !read_scalars(reader->period_type, &type))
		return;
	char text[128];
	snprintf(text, sizeof text, "%" PRId64 " %s", period,
		 pprof_string(reader, type.of[TYPE_UNIT], reader->period_type.at));
	input_add_fact(reader->input, "sampling_period", text);
}

static bool has_string(const struct pprof_reader *reader, const char *wanted)
{
	vec_for_each(string, &reader->strings)
		if (same_string(*string, wanted))
			return true;
	return false;
}

static void describe_origin(struct pprof_reader *reader)
{
	struct origin *origin = &reader->input->origin;
	int64_t start = reader->scalars[PROFILE_TIME], duration = reader->scalars[PROFILE_DURATION];
	origin->has_resolved_stacks = true;
	origin->has_no_commands = !reader->program && !has_string(reader, "pid");
	origin->clock = (struct recording_clock){ .has_unix_offset = start > 0,
						  .start = MAX(start, 0),
						  .duration = MAX(duration, 0) };
	input_add_date(reader->input, origin->clock.start / NS_PER_SECOND);
	add_period(reader);
}

static struct unspool_error *open_reader(struct input *input)
{
	struct pprof_reader *reader = input->reader = NEW(struct pprof_reader);
	TRY_ALLOC(reader);
	reader->input = input;
	TRY(stream_map_whole(&input->stream));
	TRY(survey_file(reader));
	TRY(pprof_add_event_types(reader));
	TRY(pprof_add_frames(reader));
	TRY_ALLOC(add_comments(reader));
	describe_origin(reader);
	stream_seek(&input->stream, input->stream.file.bytes);
	reader->next_event_type = input->event_types.count;
	return NULL;
}

// False when there are no more.
static bool find_sample(struct pprof_reader *reader)
{
	struct input *input = reader->input;
	for (struct field field; !memory_failure() && take_field(&reader->rest, &field);) {
		if (field.number != PROFILE_SAMPLE)
			continue;
		advance_to(input, field.bytes.at);
		input->bytes_done = input->stream.offset;
		if (pprof_read_sample(reader, field.bytes))
			return true;
	}
	return false;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct pprof_reader *reader = input->reader;
	for (event_start(event, EVENT_END); event->kind == EVENT_END;) {
		if (reader->next_event_type == input->event_types.count) {
			if (!find_sample(reader))
				break;
			reader->next_event_type = 0;
		}
		TRY(pprof_sample_event(reader, reader->next_event_type++, arena, event));
	}
	return NULL;
}

static void close_reader(struct input *input)
{
	struct pprof_reader *reader = input->reader;
	if (!reader)
		return;
	arena_free(&reader->arena);
	vec_free(&reader->strings);
	vec_free(&reader->sample_types);
	vec_free(&reader->mappings);
	vec_free(&reader->functions);
	vec_free(&reader->locations);
	vec_free(&reader->comments);
	id_index_free(&reader->location_ids);
	vec_free(&reader->frames);
	vec_free(&reader->sample.locations);
	free(reader);
}

const struct input_format pprof_format = {
	.name = "pprof",
	.recognises = recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
