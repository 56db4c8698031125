// Folded stacks as an input format: "root;...;leaf WEIGHT" on each line.
//
// The unit in which all weights are integers has to be known before the first sample, and so has
// whether the text is a profile at all. So it is gone through twice.
#include <math.h>

#include "base/lines.h"
#include "source/folded/line.h"
#include "source/formats.h"

struct folded_reader {
	struct lines lines;
	const struct table_module *module;
	struct strings names;
	VEC(struct resolved_frame) frames; // There is one for each of the names.
};

static bool recognises(struct bytes head)
{
	struct lines lines = lines_over(head);
	struct folded_line parsed;
	struct cursor line;
	size_t good = 0, bad = 0, calls = 0;
	if (memchr(head.at, 0, head.size))
		return false;
	while (lines_next(&lines, &line)) {
		bool is_cut = head.size == INPUT_HEAD_SIZE && !lines.rest.left;
		// One stack of C++ can be longer than all of the head.
		if (is_cut && !good)
			return line.left > INPUT_HEAD_SIZE / 2 &&
			       folded_has_call(cursor_rest(&line));
		if (is_cut || folded_is_comment(line))
			continue;
		bool is_good = folded_parse_line(line, &parsed);
		++*(is_good ? &good : &bad);
		calls += is_good && folded_has_call(parsed.stack);
	}
	// A line with a call in it is much better evidence than one that just ends in a number.
	return good && good + 3 * calls >= bad;
}

struct survey {
	uint64_t lines, with_calls;
	uint64_t phrases; // These lines have several words, and no semicolon.
	uint64_t with_two_numbers;
	size_t first_with_two_numbers; // This is a line's number.
	struct decimal_scale scale;
};

static void survey_line(struct folded_line line, size_t number, struct survey *survey)
{
	survey->lines++;
	survey->with_calls += folded_has_call(line.stack);
	survey->phrases += !memchr(line.stack.at, ';', line.stack.size) &&
			   memchr(line.stack.at, ' ', line.stack.size);
	if (folded_ends_in_number(line.stack) && !survey->with_two_numbers++)
		survey->first_with_two_numbers = number;
	decimal_scale_add(&survey->scale, line.weight);
}

// Nothing marks a file as folded stacks, so other text can pass for them line by line.
static struct unspool_error *judge_survey(struct input *input, const struct survey *survey)
{
	if (!survey->lines)
		return input_error(input, 0, "no line is a stack and a weight");
	if (4 * survey->with_two_numbers >= 3 * survey->lines)
		return error_new(UNSPOOL_ERROR_INPUT,
				 "%s: its lines have two counts, as line %zu has; split it into a "
				 "file for each, and compare those with `unspool diff`",
				 input->name, survey->first_with_two_numbers);
	bool is_mostly_phrases = 2 * survey->phrases > survey->lines;
	if (is_mostly_phrases && !survey->with_calls)
		return input_error(
			input, 0, "not a recording: its lines end in numbers, but none is a stack");
	if (is_mostly_phrases || !survey->with_calls)
		notify_warning(input->notifier,
			       "%s: is read as folded stacks, though %s of its lines have a call "
			       "such as main;work",
			       input->name, survey->with_calls ? "few" : "none");
	if (survey->with_two_numbers)
		notify_warning(input->notifier,
			       "%s: line %zu ends in two numbers; since most lines have one count, "
			       "the first is read as part of the name",
			       input->name, survey->first_with_two_numbers);
	return NULL;
}

// Gives back the pages behind a line, so that memory does not follow the size of the file.
static void advance_to(struct input *input, struct cursor line)
{
	stream_skip(&input->stream, line.at - input->stream.unread.at);
}

// Where compressed data broke off, the last line may have lost digits of its weight.
static struct bytes sound_text(const struct input *input)
{
	struct bytes text = input->stream.file.bytes;
	while (input->damage.places && text.size && text.at[text.size - 1] != '\n' &&
	       text.at[text.size - 1] != '\r')
		text.size--;
	return text;
}

static struct unspool_error *survey_file(struct input *input, struct survey *survey)
{
	struct lines lines = ((struct folded_reader *)input->reader)->lines;
	struct folded_line parsed;
	for (struct cursor line; lines_next(&lines, &line);) {
		advance_to(input, line);
		if (folded_is_comment(line))
			continue;
		if (folded_parse_line(line, &parsed))
			survey_line(parsed, lines.number, survey);
		else
			input_damaged(input, input->name, input->stream.offset,
				      "line %zu is not a stack and a weight, and was left out",
				      lines.number);
	}
	return judge_survey(input, survey);
}

static struct unspool_error *open_reader(struct input *input)
{
	struct folded_reader *reader = input->reader = NEW(struct folded_reader);
	struct survey survey = { 0 };
	TRY_ALLOC(reader);
	TRY(stream_map_whole(&input->stream));
	reader->lines = lines_over(sound_text(input));
	TRY(survey_file(input, &survey));
	stream_seek(&input->stream, input->stream.file.bytes);
	input->origin.has_no_commands = input->origin.has_resolved_stacks = true;
	int exponent = decimal_scale_exponent(&survey.scale);
	struct event_type event_type = {
		"samples",
		.has_stacks = true,
		.has_no_counts = true,
		.weight_exponent = (int16_t)exponent,
		.declared_weight = (uint64_t)(survey.scale.sum / powl(10, exponent)),
	};
	reader->module = name_table_add_module(
		&input->names, (struct table_module){ MODULE_UNKNOWN, .path = "[unknown]" });
	TRY_ALLOC(reader->module && vec_push(&input->event_types, event_type));
	return NULL;
}

// The name's number, or NONE if memory ran out.
static uint32_t add_name(struct input *input, struct bytes text)
{
	struct folded_reader *reader = input->reader;
	uint32_t number = strings_add_sized(&reader->names, (const char *)text.at, text.size);
	if (number != reader->frames.count)
		return number;
	struct table_entry entry = { .module = reader->module->number,
				     .symbol = strings_at(&reader->names, number) };
	struct resolved_frame frame;
	bool is_made = resolved_marker_named(entry.symbol, &frame) ||
		       name_table_add_symbolic(&input->names, entry, &frame);
	return is_made && vec_push(&reader->frames, frame) ? number : NONE;
}

// The first name is the command as well, so that --comm finds it.
static struct unspool_error *sample_event(struct input *input, struct folded_line line,
					  struct arena *arena, struct event *event)
{
	struct folded_reader *reader = input->reader;
	struct event_type *event_type = input->event_types.at;
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	struct resolved_frame *caller = NULL;
	struct cursor stack = cursor_over(line.stack, false);
	for (struct bytes name; folded_take_name(&stack, &name);) {
		struct resolved_frame *frame = arena_alloc(arena, sizeof *frame);
		uint32_t number = add_name(input, name);
		TRY_ALLOC(detail && frame && number != NONE);
		*frame = resolved_call(reader->frames.at[number], caller);
		if (!caller)
			detail->names.comm = strings_at(&reader->names, number);
		caller = frame;
	}
	event->kind = EVENT_SAMPLE;
	event->sample = (struct sample){
		.weight = decimal_in_units(line.weight, event_type->weight_exponent),
		.resolved = caller,
		.detail = detail,
	};
	event_type_add(event_type, event->sample.weight, event->sample.weight);
	return NULL;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct folded_reader *reader = input->reader;
	struct folded_line parsed;
	event_start(event, EVENT_END);
	for (struct cursor line; lines_next(&reader->lines, &line);) {
		advance_to(input, line);
		input->bytes_done = input->stream.offset;
		if (!folded_is_comment(line) && folded_parse_line(line, &parsed) &&
		    parsed.weight.digits)
			return sample_event(input, parsed, arena, event);
	}
	return NULL;
}

static void close_reader(struct input *input)
{
	struct folded_reader *reader = input->reader;
	if (!reader)
		return;
	strings_free(&reader->names);
	vec_free(&reader->frames);
	free(reader);
}

const struct input_format folded_format = {
	.name = "folded",
	.recognises = recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
