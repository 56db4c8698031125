// Folded stacks as an input format: "root;...;leaf WEIGHT" on each line.
//
// The names are handed on as the symbols of one made-up file, in which each has an address of its
// own. They have to be known before the first sample, as has the unit in which all weights are
// integers, so the text is gone through twice.
#include <math.h>

#include "base/lines.h"
#include "source/folded/line.h"
#include "source/formats.h"

#define MODULE_PATH "folded stacks"
#define FIRST_ADDRESS 1 // a zero would end a chain

struct folded_reader {
	struct lines lines;
	struct strings names, commands;
	struct folded_line held; // waits for the event that starts its process
	uint32_t process_count;
	bool is_mapped;
};

static uint32_t number_of(struct strings *strings, struct bytes name)
{
	return strings_add_sized(strings, (const char *)name.at, name.size);
}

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

static bool survey_line(struct folded_reader *reader, struct folded_line line, size_t number,
			struct survey *survey)
{
	struct cursor stack = cursor_over(line.stack, false);
	for (struct bytes name; folded_take_name(&stack, &name);)
		if (number_of(&reader->names, name) == NONE)
			return false;
	survey->lines++;
	survey->with_calls += folded_has_call(line.stack);
	survey->phrases += !memchr(line.stack.at, ';', line.stack.size) &&
			   memchr(line.stack.at, ' ', line.stack.size);
	if (folded_ends_in_number(line.stack) && !survey->with_two_numbers++)
		survey->first_with_two_numbers = number;
	decimal_scale_add(&survey->scale, line.weight);
	return true;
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

static struct unspool_error *survey_file(struct input *input, struct survey *survey)
{
	struct folded_reader *reader = input->reader;
	struct lines lines = lines_over(input->stream.file.bytes);
	struct folded_line parsed;
	for (struct cursor line; lines_next(&lines, &line);) {
		advance_to(input, line);
		if (folded_is_comment(line))
			continue;
		if (folded_parse_line(line, &parsed))
			TRY_ALLOC(survey_line(reader, parsed, lines.number, survey));
		else
			input_damaged(input, input->name, input->stream.offset,
				      "line %zu is not a stack and a weight, and was left out",
				      lines.number);
	}
	return judge_survey(input, survey);
}

static bool carry_names(struct input *input, const struct strings *names)
{
	if (!vec_push(&input->origin.embedded, (struct embedded_symbols){ .path = MODULE_PATH }))
		return false;
	for (size_t i = 0; i < names->all.count; i++)
		if (!vec_push(&input->origin.embedded.at->symbols,
			      (struct embedded_symbol){ i, 1, strings_at(names, i) }))
			return false;
	return true;
}

static struct unspool_error *open_reader(struct input *input)
{
	struct folded_reader *reader = input->reader = NEW(struct folded_reader);
	struct survey survey = { 0 };
	TRY_ALLOC(reader);
	TRY(stream_map_whole(&input->stream));
	TRY(survey_file(input, &survey));
	stream_seek(&input->stream, input->stream.file.bytes);
	reader->lines = lines_over(input->stream.file.bytes);
	input->origin.has_no_commands = true;
	int exponent = decimal_scale_exponent(&survey.scale);
	struct event_type event_type = {
		"samples",
		.has_stacks = true,
		.has_no_counts = true,
		.weight_exponent = (int16_t)exponent,
		.declared_weight = (uint64_t)(survey.scale.sum / powl(10, exponent)),
	};
	TRY_ALLOC(carry_names(input, &reader->names) && vec_push(&input->event_types, event_type));
	return NULL;
}

static bool hold_next_line(struct input *input, struct folded_reader *reader)
{
	for (struct cursor line; lines_next(&reader->lines, &line);) {
		advance_to(input, line);
		input->bytes_done = input->stream.offset;
		if (!folded_is_comment(line) && folded_parse_line(line, &reader->held) &&
		    reader->held.weight.digits)
			return true;
	}
	return false;
}

static struct unspool_error *sample_event(struct input *input, struct cursor stack,
					  struct arena *arena, struct event *event)
{
	struct folded_reader *reader = input->reader;
	size_t count = 0;
	struct bytes name;
	for (struct cursor rest = stack; folded_take_name(&rest, &name);)
		count++;
	uint64_t *chain = arena_zeroed(arena, count, sizeof *chain);
	TRY_ALLOC(chain);
	for (size_t i = count; folded_take_name(&stack, &name);)
		chain[--i] = FIRST_ADDRESS + (uint64_t)number_of(&reader->names, name);
	event->kind = EVENT_SAMPLE;
	event->sample =
		(struct sample){ .flags = SAMPLE_CALL_SITES,
				 .weight = decimal_in_units(reader->held.weight,
							    input->event_types.at->weight_exponent),
				 .chain = chain,
				 .chain_length = count };
	event_type_add(input->event_types.at, event->sample.weight, event->sample.weight);
	reader->held = (struct folded_line){ 0 };
	return NULL;
}

// Each first name becomes a process, so that --comm finds it. Processes are numbered from 1.
static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct folded_reader *reader = input->reader;
	event_start(event, EVENT_END);
	if (!reader->held.weight.digits && !hold_next_line(input, reader)) {
		reader->held.weight.digits = 0;
		return NULL;
	}
	struct cursor stack = cursor_over(reader->held.stack, false);
	struct cursor first = stack;
	struct bytes command;
	folded_take_name(&first, &command);
	uint32_t process = number_of(&reader->commands, command);
	TRY_ALLOC(process != NONE);
	event->pid = event->tid = process + 1;
	if (process == reader->process_count) {
		reader->process_count++;
		reader->is_mapped = false;
		event->kind = EVENT_NAME;
		event->name.name = strings_at(&reader->commands, process);
		event->name.scope = NAME_COMM;
	} else if (!reader->is_mapped) {
		reader->is_mapped = true;
		event->kind = EVENT_MAP;
		event->map = (struct map){ .start = FIRST_ADDRESS,
					   .size = reader->names.all.count,
					   .path = MODULE_PATH };
	} else {
		return sample_event(input, stack, arena, event);
	}
	return NULL;
}

static void close_reader(struct input *input)
{
	struct folded_reader *reader = input->reader;
	if (!reader)
		return;
	strings_free(&reader->names);
	strings_free(&reader->commands);
	free(reader);
}

const struct input_format folded_format = {
	.name = "folded",
	.recognises = recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
