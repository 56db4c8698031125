// Folded stacks as an input format: "comm;root;...;leaf WEIGHT" on each line.
//
// The names are handed on as the symbols of one made-up file, in which each has an address of its
// own. They have to be known before the first sample, so the text is gone through twice.
#include "base/limits.h"
#include "base/lines.h"
#include "input/formats.h"

#define MODULE_PATH "folded stacks"
#define FIRST_ADDRESS 1 // a zero would end a chain
// Weights with so large a common factor and so large a sum are periods, not counts of samples.
#define LEAST_PERIOD 10000
#define LEAST_SUM_OF_PERIODS 10000000

struct folded_line {
	struct bytes stack;
	uint64_t weight;
};

struct folded_reader {
	struct lines lines;
	struct strings names, commands;
	struct folded_line held; // waits for the event that starts its process
	uint32_t process_count;
	bool is_mapped;
};

// Some collapsers write fractions, which are rounded.
static bool parse_weight(struct cursor c, uint64_t *weight)
{
	*weight = take_decimal(&c);
	if (c.left && take_u8(&c) != '.')
		return false;
	*weight = saturating_add(*weight, c.left && *c.at >= '5');
	while (c.left)
		if ((uint8_t)(take_u8(&c) - '0') > 9)
			return false;
	return !c.failed;
}

static bool parse_line(struct cursor line, struct folded_line *parsed)
{
	size_t end = line.left;
	while (end && !is_blank(line.at[end - 1]))
		end--;
	struct cursor weight = cursor_at(cursor_rest(&line), end, false);
	while (end && is_blank(line.at[end - 1]))
		end--;
	parsed->stack = take_bytes(&line, end);
	return end && parse_weight(weight, &parsed->weight) && !memchr(parsed->stack.at, 0, end);
}

static bool is_comment(struct cursor line)
{
	return *line.at == '#' && (line.left == 1 || !memchr(line.at, ';', line.left));
}

// Steps over the next name and its semicolon; false if there is none left.
static bool take_name(struct cursor *stack, struct bytes *name)
{
	for (name->size = 0; stack->left && !name->size; cursor_skip(stack, MIN(stack->left, 1))) {
		const uint8_t *end = memchr(stack->at, ';', stack->left);
		*name = take_bytes(stack, end ? (size_t)(end - stack->at) : stack->left);
	}
	name->size = MIN(name->size, LIMIT_NAME_LENGTH);
	return name->size;
}

static uint32_t number_of(struct strings *strings, struct bytes name)
{
	return strings_add_sized(strings, (const char *)name.at, name.size);
}

static bool recognises(struct bytes head)
{
	struct lines lines = lines_over(head);
	struct folded_line parsed;
	struct cursor line;
	size_t good = 0, bad = 0;
	if (memchr(head.at, 0, head.size))
		return false;
	while (lines_next(&lines, &line)) {
		bool is_cut = head.size == INPUT_HEAD_SIZE && !lines.rest.left;
		// One stack of C++ can be longer than all of the head.
		if (is_cut && !good && !bad)
			return line.left > INPUT_HEAD_SIZE / 2 && memchr(line.at, ';', line.left);
		if (!is_cut && !is_comment(line))
			++*(parse_line(line, &parsed) ? &good : &bad);
	}
	return good && good >= bad;
}

struct survey {
	uint64_t lines, rooted_in_code, common_factor, sum;
	bool has_lone_name;
};

static bool looks_like_code(const char *name)
{
	return same_string(name, "main") || same_string(name, "_start") || strstr(name, "::") ||
	       strpbrk(name + 1, "(`") || *name == '<';
}

static uint64_t greatest_common_factor(uint64_t a, uint64_t b)
{
	return b ? greatest_common_factor(b, a % b) : a;
}

static bool survey_line(struct folded_reader *reader, struct folded_line line,
			struct survey *survey)
{
	struct cursor stack = cursor_over(line.stack, false);
	size_t count = 0;
	for (struct bytes name; take_name(&stack, &name); count++) {
		uint32_t number = number_of(&reader->names, name);
		if (number == NONE)
			return false;
		survey->rooted_in_code +=
			!count && looks_like_code(strings_at(&reader->names, number));
	}
	survey->lines++;
	survey->sum = saturating_add(survey->sum, line.weight);
	survey->has_lone_name |= count == 1;
	survey->common_factor = greatest_common_factor(line.weight, survey->common_factor);
	return true;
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
		if (is_comment(line))
			continue;
		if (parse_line(line, &parsed))
			TRY_ALLOC(survey_line(reader, parsed, survey));
		else
			input_damaged(input, input->name, input->stream.offset,
				      "line %zu is not a stack and a weight, and was left out",
				      lines.number);
	}
	return survey->lines ? NULL : input_error(input, 0, "no line is a stack and a weight");
}

static bool carry_names(struct input *input, const struct strings *names)
{
	if (!vec_push(&input->origin.carried, (struct carried_symbols){ .path = MODULE_PATH }))
		return false;
	for (size_t i = 0; i < names->all.count; i++)
		if (!vec_push(&input->origin.carried.at->symbols,
			      (struct carried_symbol){ i, 1, strings_at(names, i) }))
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
	input->origin.has_no_commands =
		survey.has_lone_name || survey.rooted_in_code * 2 > survey.lines;
	bool has_periods =
		survey.common_factor >= LEAST_PERIOD && survey.sum >= LEAST_SUM_OF_PERIODS;
	input->weight_per_sample = has_periods ? survey.common_factor : 1;
	TRY_ALLOC(carry_names(input, &reader->names) &&
		  vec_push(&input->counters, (struct counter){ "samples", .has_stacks = true }));
	return NULL;
}

static bool hold_next_line(struct input *input, struct folded_reader *reader)
{
	for (struct cursor line; lines_next(&reader->lines, &line);) {
		advance_to(input, line);
		input->bytes_done = input->stream.offset;
		if (!is_comment(line) && parse_line(line, &reader->held) && reader->held.weight)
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
	for (struct cursor rest = stack; take_name(&rest, &name);)
		count++;
	uint64_t *chain = arena_zeroed(arena, count, sizeof *chain);
	TRY_ALLOC(chain);
	for (size_t i = count; take_name(&stack, &name);)
		chain[--i] = FIRST_ADDRESS + (uint64_t)number_of(&reader->names, name);
	event->kind = EVENT_SAMPLE;
	event->sample = (struct sample){ .flags = SAMPLE_CALL_SITES,
					 .weight = reader->held.weight,
					 .chain = chain,
					 .chain_length = count };
	counter_add(input->counters.at, event->sample.weight / input->weight_per_sample,
		    event->sample.weight);
	reader->held = (struct folded_line){ 0 };
	return NULL;
}

// Each command becomes a process, numbered from 1, which is named and then maps the names.
static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct folded_reader *reader = input->reader;
	event_start(event, EVENT_END);
	if (!reader->held.weight && !hold_next_line(input, reader)) {
		reader->held.weight = 0;
		return NULL;
	}
	struct cursor stack = cursor_over(reader->held.stack, false);
	struct bytes command = { (const uint8_t *)"all", 3 };
	if (!input->origin.has_no_commands)
		take_name(&stack, &command);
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
