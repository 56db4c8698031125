// What a trace holds, in figures.
#include <inttypes.h>

#include "encode/json.h"
#include "encode/terminal.h"
#include "pt/decode/packet_counts.h"
#include "sink/trace/trace.h"

struct trace_summary {
	struct trace_writer writer;
	uint64_t instructions, calls; // that the filters let through
	uint64_t last_time;
	struct packet_counts *stream_counts; // by stream
	struct packet_counts total;
};

static void summary_free(struct trace_summary *summary)
{
	free(summary->stream_counts);
	trace_writer_free(&summary->writer);
}

static void ran(struct replay *replay, const struct step *steps, size_t count)
{
	struct trace_summary *summary = WRITER_OF(struct trace_summary, replay);
	if (trace_writer_takes(&summary->writer, steps->block))
		for (size_t i = 0; i < count; i++)
			summary->instructions += steps[i].block->count;
}

static void moved(struct replay *replay, enum move move, const struct step *step)
{
	struct trace_summary *summary = WRITER_OF(struct trace_summary, replay);
	summary->calls += move_is_call(move) && trace_writer_takes(&summary->writer, step->block);
}

static void noted(struct replay *replay, const struct step *note, const struct gap *gap)
{
	(void)gap;
	struct trace_summary *summary = WRITER_OF(struct trace_summary, replay);
	trace_selection_note(&summary->writer.selection, replay, note);
	summary->last_time = MAX(summary->last_time, stream_cursor_time(replay));
}

static void count_stream(void *context, size_t index, unsigned thread)
{
	(void)thread;
	struct trace_summary *summary = context;
	const struct trace *trace = summary->writer.replay.trace;
	summary->stream_counts[index] =
		take_packet_counts(trace, &trace->streams.at[index], NULL, NULL);
}

static void count_packets(struct trace_summary *summary)
{
	size_t count = summary->writer.replay.trace->streams.count;
	pool_for_each(summary->writer.replay.pool, count, count_stream, summary);
	for (const struct packet_counts *part = summary->stream_counts;
	     part < summary->stream_counts + count; part++) {
		summary->total.packets += part->packets;
		summary->total.outcomes += part->outcomes;
		for (size_t kind = 0; kind < PACKET_KIND_COUNT; kind++)
			summary->total.counts[kind] += part->counts[kind];
	}
}

static void add_json_packet_counts(struct json *json, const struct packet_counts *packet_counts,
				   uint64_t bytes)
{
	json_unsigned(json, "trace_bytes", bytes);
	json_unsigned(json, "packets", packet_counts->packets);
	json_unsigned(json, "tnt_bits", packet_counts->outcomes);
	json_open_object(json, "packet_kinds");
	for (size_t kind = PACKET_BAD; kind < PACKET_KIND_COUNT; kind++)
		if (packet_counts->counts[kind])
			json_unsigned(json, packet_name(kind), packet_counts->counts[kind]);
	json_close_object(json);
}

static void add_json_culprits(struct json *json, const struct gap_tally *gaps, bool are_modules)
{
	json_open_array(json, are_modules ? "missing_code" : "unknown_cr3s");
	vec_for_each(culprit, &gaps->culprits) {
		const struct module *module = culprit->module;
		if (!module == are_modules)
			continue;
		json_open_object(json, NULL);
		if (module) {
			json_string(json, "path", module->path);
			json_build_id(json, "build_id", &module->identity.build_id);
			json_string(json, "reason", missing_code_text(module));
		} else {
			json_address(json, "cr3", culprit->cr3);
		}
		json_unsigned(json, "count", culprit->count);
		json_close_object(json);
	}
	json_close_array(json);
}

static void write_json(const struct trace_summary *summary)
{
	const struct replay *replay = &summary->writer.replay;
	const struct trace *trace = replay->trace;
	struct json json = { .out = summary->writer.out };
	json_open_object(&json, NULL);
	json_unsigned(&json, "instructions", summary->instructions);
	json_unsigned(&json, "calls", summary->calls);
	json_unsigned(&json, "errors", gap_tally_errors(&replay->gaps));
	add_json_packet_counts(&json, &summary->total, trace_size(trace));
	json_unsigned(&json, "first_time", summary->writer.selection.first_time);
	json_unsigned(&json, "last_time", summary->last_time);
	json_string(&json, "time_unit", trace->setup.has_nanoseconds ? "nanoseconds" : "ticks");
	json_open_object(&json, "gaps");
	for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
		json_unsigned(&json, gap_key(cause), replay->gaps.counts[cause]);
	json_close_object(&json);
	add_json_culprits(&json, &replay->gaps, true);
	add_json_culprits(&json, &replay->gaps, false);
	json_open_array(&json, "streams");
	vec_for_each(stream, &trace->streams) {
		json_break_line(&json);
		json_open_object(&json, NULL);
		json_unsigned(&json, "id", stream->id);
		json_signed(&json, "cpu", stream->cpu);
		json_signed(&json, "tid", stream->tid);
		add_json_packet_counts(&json, &summary->stream_counts[stream - trace->streams.at],
				       stream->size);
		json_close_object(&json);
	}
	json_close_array(&json);
	json_close_object(&json);
	text_add_char(json.out, '\n');
}

static void write_figure(struct text *out, const char *label, uint64_t value, const char *remark)
{
	text_format(out, "%-14s%15s%s%s\n", label, count_text(value).text, *remark ? "  " : "",
		    remark);
}

static void write_culprit(struct text *out, const struct culprit *culprit)
{
	const struct module *module = culprit->module;
	if (!module) {
		text_format(out, "unknown cr3   0x%" PRIx64 "\n", culprit->cr3);
		return;
	}
	text_add_string(out, "missing code  ");
	text_add_printable(out, module->path);
	if (module->identity.build_id.size)
		text_format(out, " (build id %s)", build_id_text(&module->identity.build_id).hex);
	text_format(out, ": %s\n", missing_code_text(module));
}

static void write_text(const struct trace_summary *summary)
{
	const struct replay *replay = &summary->writer.replay;
	const struct trace_setup *setup = &replay->trace->setup;
	struct text *out = summary->writer.out;
	write_figure(out, "instructions", summary->instructions, "");
	write_figure(out, "calls", summary->calls, "");
	write_figure(out, "errors", gap_tally_errors(&replay->gaps), "");
	for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
		if (replay->gaps.counts[cause])
			write_figure(out, "  gaps", replay->gaps.counts[cause], gap_text(cause));
	write_figure(out, "streams", replay->trace->streams.count, "");
	write_figure(out, "bytes", trace_size(replay->trace), "");
	write_figure(out, "packets", summary->total.packets, "");
	for (size_t kind = PACKET_BAD; kind < PACKET_KIND_COUNT; kind++)
		if (summary->total.counts[kind])
			text_format(out, "  %-12s%15s\n", packet_name(kind),
				    count_text(summary->total.counts[kind]).text);
	if (summary->last_time) {
		text_add_string(out, "time          ");
		trace_add_time(out, setup, summary->writer.selection.first_time);
		text_add_string(out, " to ");
		trace_add_time(out, setup, summary->last_time);
		text_add_string(out, setup->has_nanoseconds ? " s\n" : " ticks\n");
	}
	vec_for_each(culprit, &replay->gaps.culprits)
		write_culprit(out, culprit);
}

struct unspool_error *trace_write_summary(struct trace_writer writer)
{
	CLEANUP(summary_free)
	struct trace_summary summary = { writer, .stream_counts = NEW_ARRAY(
							 struct packet_counts,
							 writer.replay.trace->streams.count + 1) };
	const struct listener listener = { ran, moved, noted };
	TRY_ALLOC(summary.stream_counts);
	summary.writer.replay.listener = &listener;
	summary.writer.replay.out = NULL; // nothing is written meanwhile, so progress can show
	TRY(replay_run(&summary.writer.replay));
	count_packets(&summary);
	notify_progress(writer.notifier, NULL, 0, 0);
	(writer.flags & UNSPOOL_OUTPUT_JSON ? write_json : write_text)(&summary);
	return NULL;
}
