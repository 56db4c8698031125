// The text that `perf script` prints, as an input format.
//
// Its event types, and whether each has periods and call chains, have to be known before the first
// sample. So it is gone through twice.
#include <fnmatch.h>

#include "base/limits.h"
#include "source/folded/line.h"
#include "source/formats.h"
#include "source/perf_script/frames.h"
#include "source/perf_script/scanner.h"

#define MAX_EVENT_TYPES 65536

// How many of an event type's samples say their period, and how many do not.
struct period_tally {
	uint64_t with, without;
};

struct script_reader {
	struct script_scanner scanner;
	struct script_frames frames;
	struct strings event_names; // These are numbered as the event types and `tallies`.
	VEC(struct period_tally) tallies;
};

// A line that could be a folded stack needs more to speak for it.
static bool is_convincing(const struct script_scanner *scanner)
{
	const struct script_heading *heading = &scanner->heading;
	struct folded_line folded;
	bool may_be_folded = folded_parse_line(scanner->first.text, &folded);
	bool has_task = heading->tid >= 0 || heading->cpu >= 0;
	if (may_be_folded && folded_has_call(folded.stack))
		return false;
	if (scanner->has_chain || heading->record.size || (heading->has_place && !may_be_folded))
		return true;
	if (heading->has_time)
		return has_task || heading->event.size;
	return heading->event.size && (has_task || heading->has_period) &&
	       (!may_be_folded || memchr(heading->event.at, ':', heading->event.size));
}

static bool recognises(struct bytes head)
{
	bool is_cut = head.size == INPUT_HEAD_SIZE || memchr(head.at, 0, head.size);
	head.size = strnlen((const char *)head.at, head.size);
	CLEANUP(script_scanner_free) struct script_scanner scanner = script_scanner_over(head);
	size_t good = 0, bad = 0;
	bool has_header = false;
	scanner.skims = true;
	for (enum script_item item; (item = script_scan(&scanner));) {
		if (item == SCRIPT_COMMENT)
			has_header |= is_text(cursor_rest(&scanner.first.text), "# ========");
		else if (item != SCRIPT_UNREADABLE && is_convincing(&scanner))
			good += scanner.has_chain ? 8 : 1; // perf's warnings may come before it.
		else if (scanner.next.text.left || !is_cut)
			bad++;
	}
	// The header alone can be longer than the head.
	return good ? good >= bad : has_header && !bad;
}

// A line of `--header`, as in "# hostname : box".
static void read_comment(struct input *input, struct cursor line)
{
	static const char *const facts[][2] = {
		{ "# perf version : ", "recorder_version" },
		{ "# nrcpus online : ", "cpus" },
		{ "# cpudesc : ", "cpu" },
		{ "# cpuid : ", "cpuid" },
		{ "# cmdline : ", "command" },
	};
	struct origin *origin = &input->origin;
	line.left = MIN(line.left, LIMIT_NAME_LENGTH);
	if (memchr(line.at, 0, line.left))
		return;
	if (take_if_next(&line, "# hostname : "))
		origin->hostname = input_keep_string(input, cursor_rest(&line));
	else if (take_if_next(&line, "# os release : "))
		origin->kernel_release = input_keep_string(input, cursor_rest(&line));
	else if (take_if_next(&line, "# arch : "))
		origin->arch = arch_from_name(input_keep_string(input, cursor_rest(&line)));
	for (size_t i = 0; i < ARRAY_SIZE(facts); i++)
		if (take_if_next(&line, facts[i][0]))
			input_add_fact(input, facts[i][1],
				       input_keep_string(input, cursor_rest(&line)));
}

// Gives back the pages behind the item, so that memory does not follow the size of the file.
static enum script_item scan(struct input *input)
{
	struct script_scanner *scanner = &((struct script_reader *)input->reader)->scanner;
	enum script_item item = script_scan(scanner);
	if (item)
		stream_skip(&input->stream, scanner->first.text.at - input->stream.unread.at);
	return item;
}

static uint32_t event_type_of(struct script_reader *reader)
{
	struct bytes name = reader->scanner.heading.event;
	return name.size ? strings_add_sized(&reader->event_names, (const char *)name.at,
					     MIN(name.size, LIMIT_NAME_LENGTH))
			 : strings_add(&reader->event_names, "samples");
}

static struct unspool_error *survey_sample(struct input *input)
{
	struct script_reader *reader = input->reader;
	const struct script_scanner *scanner = &reader->scanner;
	uint32_t index = event_type_of(reader);
	TRY_ALLOC(index != NONE);
	if (index == MAX_EVENT_TYPES)
		return input_error(input, input->stream.offset,
				   "line %zu passes the limit of %d events", scanner->first.number,
				   MAX_EVENT_TYPES);
	if (index == input->event_types.count) {
		struct event_type event_type = { strings_at(&reader->event_names, index) };
		TRY_ALLOC(vec_push(&input->event_types, event_type) &&
			  vec_push(&reader->tallies, (struct period_tally){ 0 }));
	}
	struct period_tally *tally = &reader->tallies.at[index];
	++*(scanner->heading.has_period ? &tally->with : &tally->without);
	input->event_types.at[index].has_stacks |= scanner->has_chain;
	input->origin.has_no_commands &= !scanner->heading.comm.size;
	return NULL;
}

static void settle_weights(struct input *input, struct event_type *event_type,
			   struct period_tally tally)
{
	const char *clocks = "@(cpu-clock|task-clock|offcpu-time|off-cpu|wall)?([:/]*)";
	if (!tally.without && fnmatch(clocks, event_type->name, FNM_EXTMATCH) == 0)
		event_type->unit = UNIT_NANOSECONDS;
	if (tally.with && tally.without)
		notify_warning(input->notifier,
			       "%s: only some samples of %s have a period, so each counts as 1",
			       input->name, event_type->name);
}

static struct unspool_error *open_reader(struct input *input)
{
	struct script_reader *reader = input->reader = NEW(struct script_reader);
	TRY_ALLOC(reader);
	TRY(stream_map_whole(&input->stream));
	struct bytes text = input->stream.file.bytes;
	input->bytes_total = text.size;
	input->origin.has_no_commands = input->origin.has_resolved_stacks = true;
	reader->scanner = script_scanner_over(text);
	reader->scanner.skims = true;
	for (enum script_item item; (item = scan(input));) {
		if (item == SCRIPT_COMMENT)
			read_comment(input, reader->scanner.first.text);
		else if (item == SCRIPT_SAMPLE)
			TRY(survey_sample(input));
	}
	if (!input->event_types.count)
		return input_error(input, 0, "is text from `perf script`, but no line is a sample");
	for (size_t i = 0; i < input->event_types.count; i++)
		settle_weights(input, &input->event_types.at[i], reader->tallies.at[i]);
	stream_seek(&input->stream, text);
	reader->scanner = script_scanner_over(text);
	return NULL;
}

static void start_event(const struct script_heading *heading, enum event_kind kind,
			struct event *event)
{
	event_start(event, kind);
	event->pid = heading->pid;
	event->tid = heading->tid;
	event->cpu = heading->cpu;
	event->time = heading->time;
}

// perf ends a chain that it could not unwind with an address of all ones.
static bool has_failed_unwinding(const struct script_scanner *scanner)
{
	size_t count = scanner->places.count;
	return count > 1 && scanner->places.at[count - 1].address == UINT64_MAX;
}

static enum stack_end end_of_stack(const struct script_scanner *scanner)
{
	if (!scanner->has_chain)
		return END_NO_STACK;
	if (scanner->is_too_deep)
		return END_DEPTH_LIMIT;
	return scanner->is_cut || has_failed_unwinding(scanner) ? END_UNEXPLAINED : END_RECORDED;
}

static const struct resolved_frame *stack_of(struct input *input, struct arena *arena)
{
	struct script_reader *reader = input->reader;
	const struct script_scanner *scanner = &reader->scanner;
	static const struct script_place nowhere;
	enum stack_end end = end_of_stack(scanner);
	struct resolved_frame *root = NULL; // A chain of ours may end in a marker of its own.
	if (end != END_RECORDED) {
		if (!(root = arena_alloc(arena, sizeof *root)))
			return NULL;
		*root = resolved_marker(end);
	}
	size_t count = scanner->places.count - has_failed_unwinding(scanner);
	return script_stack(&reader->frames, input, count ? scanner->places.at : &nowhere,
			    MAX(count, 1), root, arena);
}

static struct unspool_error *sample_event(struct input *input, struct arena *arena,
					  struct event *event)
{
	struct script_reader *reader = input->reader;
	const struct script_scanner *scanner = &reader->scanner;
	struct bytes comm = scanner->heading.comm;
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	const struct resolved_frame *stack = stack_of(input, arena);
	uint32_t index = event_type_of(reader);
	TRY_ALLOC(detail && stack && index != NONE);
	if (index >= reader->tallies.count)
		return input_error(input, input->stream.offset, "changed while it was read");
	comm.size = MIN(comm.size, LIMIT_NAME_LENGTH);
	detail->names.comm = comm.size ? input_keep_string(input, comm) : "[unknown]";
	bool is_in_kernel = scanner->places.count && script_place_is_in_kernel(scanner->places.at);
	start_event(&scanner->heading, EVENT_SAMPLE, event);
	event->sample = (struct sample){
		.event_type = index,
		.mode = is_in_kernel ? MODE_KERNEL : MODE_USER,
		.weight = reader->tallies.at[index].without ? 1 : scanner->heading.period,
		.resolved = stack,
		.detail = detail,
	};
	event_type_add(&input->event_types.at[index], 1, event->sample.weight);
	return NULL;
}

// `--show-lost-events` prints these.
static bool loss_event(struct input *input, const struct script_heading *heading,
		       struct event *event)
{
	struct cursor record = cursor_over(heading->record, false);
	if (!is_text(take_word(&record), "PERF_RECORD_LOST") ||
	    !is_text(take_word(&record), "lost"))
		return false;
	start_event(heading, EVENT_LOSS, event);
	event->lost = take_decimal(&record);
	input->lost = saturating_add(input->lost, event->lost);
	return true;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	const struct script_scanner *scanner = &((struct script_reader *)input->reader)->scanner;
	for (enum script_item item; (item = scan(input));) {
		input->bytes_done = input->stream.offset;
		if (item == SCRIPT_SAMPLE)
			return sample_event(input, arena, event);
		if (item == SCRIPT_RECORD && loss_event(input, &scanner->heading, event))
			return NULL;
		if (item == SCRIPT_UNREADABLE)
			input_damaged(input, input->name, input->stream.offset,
				      "line %zu is not a whole sample or frame, and was left out",
				      scanner->first.number);
	}
	TRY_ALLOC(!scanner->first.text.left);
	event_start(event, EVENT_END);
	return NULL;
}

static void close_reader(struct input *input)
{
	struct script_reader *reader = input->reader;
	if (!reader)
		return;
	script_scanner_free(&reader->scanner);
	script_frames_free(&reader->frames);
	strings_free(&reader->event_names);
	vec_free(&reader->tallies);
	free(reader);
}

const struct input_format perf_script_format = {
	.name = "perf script",
	.recognises = recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
