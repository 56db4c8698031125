#include "pt/trace.h"

#include "pt/budget.h"
#include "pt/bundle/bundle.h"
#include "pt/decode/clock.h"

static void open_kcore(struct trace *trace)
{
	const char *folder = trace->input->origin.kcore_folder;
	AUTO_FREE char *path = folder ? memory_format("%s/kcore", folder) : NULL;
	int failure;
	if (path && !(trace->code.kcore = elf_open(path, &failure)))
		notify_warning(trace->input->notifier, "%s: %s", path, strerror(failure));
}

static struct unspool_error *trace_new(struct input *input, struct system *system,
				       struct trace **out)
{
	struct trace *trace = *out = NEW(struct trace);
	TRY_ALLOC(trace && sideband_init(&trace->sideband, system));
	trace->input = input;
	trace->code.sideband = &trace->sideband;
	trace->kernel_cr3 = CR3_UNKNOWN;
	trace->is_bare = input->format == &bundle_format;
	trace->is_intel_pt = trace->is_bare || trace_setup_from_perf(&trace->setup, input);
	return NULL;
}

struct unspool_error *trace_note(struct trace **trace, struct input *input, struct system *system,
				 const struct event *event)
{
	if (!*trace)
		TRY(trace_new(input, system, trace));
	if (!(*trace)->is_intel_pt || (*trace)->is_bare)
		return NULL;
	if (event->kind == EVENT_TRACE_DATA || event->kind == EVENT_TRACE_LOSS)
		return streams_note(&(*trace)->streams, input, event, (*trace)->setup.is_per_cpu);
	TRY_ALLOC(sideband_note(&(*trace)->sideband, event));
	return NULL;
}

static bool has_sync_point(const struct trace_stream *stream)
{
	vec_for_each(piece, &stream->pieces)
		if (find_psb(piece->bytes) != SIZE_MAX)
			return true;
	return false;
}

static void explain_emptiness(const struct trace *trace)
{
	struct input *input = trace->input;
	if (!trace_size(trace))
		notify_warning(input->notifier, "%s: the trace is empty", input->name);
	else if (trace->setup.lacks_branches)
		notify_warning(
			input->notifier,
			"%s: the trace was recorded with branch=0, so it has no instructions",
			input->name);
	vec_for_each(stream, &trace->streams)
		if (stream->size && !has_sync_point(stream))
			input_damaged(
				input, stream->file, 0,
				"the trace has no sync point (PSB), so none of it can be decoded");
}

struct unspool_error *trace_finish(struct trace *trace)
{
	struct trace_setup *setup = &trace->setup;
	if (trace->is_bare) {
		TRY(bundle_fill(trace->input, trace));
	} else if (trace->is_intel_pt) {
		trace_setup_from_perf(setup, trace->input); // a pipe may name the CPU late
		open_kcore(trace);
		trace->stored_size = trace->input->stream.stored_size;
	}
	TRY_ALLOC(sideband_finish(&trace->sideband));
	TRY(streams_finish(&trace->streams, setup->is_snapshot, setup->is_per_cpu));
	trace->code.most_work = trace_budget_most_work(trace);
	if (trace->is_intel_pt)
		explain_emptiness(trace);
	return NULL;
}

void trace_free(struct trace *trace)
{
	if (!trace)
		return;
	code_free(&trace->code);
	sideband_free(&trace->sideband);
	streams_free(&trace->streams);
	free(trace);
}

uint64_t trace_size(const struct trace *trace)
{
	uint64_t size = 0;
	vec_for_each(stream, &trace->streams)
		size += stream->size;
	return size;
}

static uint64_t first_ticks_of(const struct trace *trace, const struct trace_stream *stream)
{
	CLEANUP(chunk_free) struct chunk chunk = { 0 };
	if (!chunk_cut(&(struct chunk_cutter){ stream }, &chunk))
		return 0;
	struct trace_clock clock = { &trace->setup, chunk.reference };
	struct packet_reader reader = packets_over(chunk.bytes, trace->setup.errata.skd007);
	packet_sync(&reader);
	for (struct packet packet; !clock.now && (packet = packet_next(&reader)).kind > PACKET_BAD;)
		clock_apply(&clock, &packet);
	return clock.now;
}

uint64_t trace_first_ticks(const struct trace *trace)
{
	uint64_t first = 0;
	vec_for_each(stream, &trace->streams) {
		uint64_t ticks = first_ticks_of(trace, stream);
		first = ticks && (!first || ticks < first) ? ticks : first;
	}
	return first;
}
