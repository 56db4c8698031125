#include "sink/trace/trace.h"

#include <strings.h>

#define NOT_MATCHED_YET UINT8_MAX
#define FRAME_IS_MATCHED (1U << 8)

struct trace_sink {
	struct sink sink;
	trace_format *write;
	uint64_t flags;
	struct text *out;
	bool takes_several;
	unsigned traces;
};

struct unspool_error *trace_writer_run(struct trace_writer *writer, const struct listener *listener)
{
	writer->replay.listener = listener;
	TRY(replay_run(&writer->replay));
	TRY(text_flush(writer->out)); // the warnings should come after the text
	gap_tally_warn(&writer->replay.gaps, writer->replay.trace->input);
	return NULL;
}

void trace_writer_free(struct trace_writer *writer)
{
	replay_free(&writer->replay);
	vec_free(&writer->names);
	vec_free(&writer->matches);
	arena_free(&writer->arena);
	text_free(&writer->scratch);
}

static const char *make_name(struct trace_writer *writer, const struct routine *routine,
			     uint64_t offset)
{
	CLEANUP(text_free) struct text plain = { 0 };
	if (routine->symbol) {
		module_demangle(routine->module, routine->symbol,
				routine->has_plain_name ? DEMANGLE_NOT : writer->style, &plain);
	} else {
		text_add_string(&plain, routine->module->label);
		text_add_string(&plain, "+0x");
		text_add_hex(&plain, routine->end ? routine->start : offset);
	}
	writer->scratch.size = 0;
	text_add_printable(&writer->scratch, text_string(&plain) ? plain.at : "");
	return text_string(&writer->scratch) ? writer->scratch.at : "";
}

const char *trace_writer_name(struct trace_writer *writer, const struct routine *routine,
			      uint64_t offset)
{
	if (!routine->end)
		return make_name(writer, routine, offset);
	while (writer->names.count <= routine->number)
		if (!vec_push(&writer->names, NULL))
			return "";
	const char **name = &writer->names.at[routine->number];
	if (unlikely(!*name))
		*name = arena_copy_string(&writer->arena, make_name(writer, routine, offset));
	return *name ? *name : "";
}

static unsigned match_routine(struct trace_writer *writer, const struct routine *routine,
			      uint64_t offset)
{
	const struct patterns *patterns = &writer->selection.filter->patterns;
	if (!routine->end) {
		trace_budget_pay(&writer->replay.budget, COST_OF_NAME);
		return patterns_match(patterns, make_name(writer, routine, offset));
	}
	while (writer->matches.count <= routine->number)
		if (!vec_push(&writer->matches, NOT_MATCHED_YET))
			return 0;
	uint8_t *kinds = &writer->matches.at[routine->number];
	if (*kinds == NOT_MATCHED_YET)
		*kinds = patterns_match(patterns, make_name(writer, routine, offset));
	return *kinds;
}

// A frame's state has what it and its callers match, so each is looked at once.
static unsigned match_callers(struct trace_writer *writer, struct call_stack *stack)
{
	size_t depth = stack->frames.count;
	while (depth && !stack->frames.at[depth - 1].state)
		depth--;
	unsigned kinds = depth ? stack->frames.at[depth - 1].state : FRAME_IS_MATCHED;
	for (; depth < stack->frames.count; depth++) {
		struct call_frame *caller = &stack->frames.at[depth];
		caller->state = kinds |= match_routine(writer, caller->routine, caller->offset);
	}
	return kinds & ~FRAME_IS_MATCHED;
}

bool trace_writer_passes_patterns(struct trace_writer *writer, const struct block *block)
{
	const struct patterns *patterns = &writer->selection.filter->patterns;
	unsigned kinds = match_routine(writer, block->routine, block->offset);
	if (kinds & PATTERN_HIDE)
		return false;
	if (patterns->kinds & ~PATTERN_HIDE)
		kinds |= match_callers(writer, &writer->replay.stream_cursor->thread_track->stack);
	return patterns_take(patterns, kinds);
}

void trace_add_time(struct text *out, const struct trace_setup *setup, uint64_t time)
{
	text_add_decimal(out, setup->has_nanoseconds ? time / NS_PER_SECOND : time);
	if (!setup->has_nanoseconds)
		return;
	char fraction[] = ".000000000";
	for (uint32_t rest = time % NS_PER_SECOND, at = sizeof fraction - 2; rest; rest /= 10)
		fraction[at--] = (char)('0' + rest % 10);
	text_add(out, fraction, sizeof fraction - 1);
}

void trace_add_bytes(struct text *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	for (size_t i = 0; i < size; i++)
		text_add(out, (char[]){ ' ', digits[bytes[i] >> 4], digits[bytes[i] & 15] }, 3);
}

static struct trace_writer writer_for(const struct read *read, struct trace *trace, uint64_t flags,
				      struct text *out)
{
	notify_progress(read->notifier, NULL, 0, 0);
	return (struct trace_writer){
		.replay = { .trace = trace, .pool = read->pool, .out = out },
		.notifier = read->notifier,
		.out = out,
		.flags = flags,
		.selection = trace_selection_of(read->filter, trace),
		.style = read->options->flags & UNSPOOL_NO_DEMANGLE ? DEMANGLE_NOT : DEMANGLE_SHORT,
	};
}

struct unspool_error *trace_export_perfetto(const struct read *read, struct trace *trace,
					    struct text *out)
{
	return trace_write_perfetto(writer_for(read, trace, 0, out));
}

static struct unspool_error *write_trace(struct sink *sink, struct trace *trace)
{
	struct trace_sink *tracer = container_of(sink, struct trace_sink, sink);
	if (tracer->traces++ && !tracer->takes_several)
		return error_new(UNSPOOL_ERROR_USAGE, "%s: this output has room for one trace",
				 trace->input->name);
	return tracer->write(writer_for(sink->read, trace, tracer->flags, tracer->out));
}

static struct unspool_error *check_traces(struct sink *sink, const struct profile *profile,
					  bool is_last)
{
	(void)profile;
	if (!is_last || container_of(sink, struct trace_sink, sink)->traces)
		return NULL;
	return error_new(UNSPOOL_ERROR_INPUT,
			 "%s: has no Intel PT trace%s; record one with perf record -e intel_pt//",
			 sink->read->inputs[0]->name,
			 sink->read->options->events ? " among the chosen events" : "");
}

struct unspool_error *trace_sink_new(const struct unspool_trace_opts *options, struct text *out,
				     struct sink **sink)
{
	static const struct {
		const char *name;
		trace_format *write;
		bool takes_several;
	} formats[] = {
		{ "tree", trace_write_tree, true },
		{ "instructions", trace_write_instructions, true },
		{ "packets", trace_write_packets, true },
		{ "summary", trace_write_summary, true },
		{ "raw", trace_write_raw, true },
		{ "calls", trace_write_calls, true },
		{ "chrome", trace_write_chrome },
		{ "perfetto", trace_write_perfetto },
	};
	size_t i = 0;
	while (i < ARRAY_SIZE(formats) && options->format &&
	       strcasecmp(formats[i].name, options->format) != 0)
		i++;
	if (i == ARRAY_SIZE(formats))
		return error_new(
			UNSPOOL_ERROR_USAGE,
			"there is no format '%s'; choose from: tree, instructions, packets, "
			"summary, raw, calls, chrome, perfetto",
			options->format);
	struct trace_sink tracer = {
		{ NEED_SHOWN_NAMES, .trace = write_trace, .flush = check_traces },
		formats[i].write,
		options->flags,
		out,
		formats[i].takes_several,
	};
	return sink_copy(&tracer.sink, sizeof tracer, sink);
}
