// What `unspool trace` writes: a hardware trace as text, or as a timeline of calls.
#pragma once

#include <unspool/trace.h>

#include "model/sink.h"
#include "symbolize/symbolize.h"
#include "transform/trace/selection.h"

struct unspool_error *trace_sink_new(const struct unspool_trace_opts *options, struct text *out,
				     struct sink **sink) MUST_CHECK;
// Writes a trace as a Perfetto timeline of its calls.
struct unspool_error *trace_export_perfetto(const struct read *read, struct trace *trace,
					    struct text *out) MUST_CHECK;

// The rest is shared by the formats.

// Each format's own state starts with one.
struct trace_writer {
	struct replay replay;
	const struct notifier *notifier;
	struct text *out;
	uint64_t flags;
	struct trace_selection selection;
	enum demangle_style style;
	VEC(const char *) names; // by routine; NULL until needed
	VEC(uint8_t) matches;	 // by routine, the `enum pattern_kind` that its name matches
	struct arena arena;
	struct text scratch;
};

#define WRITER_OF(type, played) container_of(played, type, writer.replay)

// Replays the trace to the listener, and warns of its gaps.
struct unspool_error *trace_writer_run(struct trace_writer *writer, const struct listener *listener)
	MUST_CHECK;
void trace_writer_free(struct trace_writer *writer);
// Printable. For a routine with no bounds it is that of `offset`, and holds until the next call.
const char *trace_writer_name(struct trace_writer *writer, const struct routine *routine,
			      uint64_t offset);
// Whether --focus, --ignore and --hide let the block through, below the present callers.
bool trace_writer_passes_patterns(struct trace_writer *writer, const struct block *block);

// Once this is false, the replay is about to fail.
static inline bool trace_writer_may_write(const struct trace_writer *writer)
{
	return !trace_budget_is_spent(&writer->replay.budget);
}

static inline bool trace_writer_takes(struct trace_writer *writer, const struct block *block)
{
	return trace_selection_takes(&writer->selection, block->routine) &&
	       trace_writer_may_write(writer) &&
	       (likely(!writer->selection.filter->patterns.count) ||
		trace_writer_passes_patterns(writer, block));
}

// Seconds if the trace can tell them, else ticks.
void trace_add_time(struct text *out, const struct trace_setup *setup, uint64_t time);
// Each byte in hexadecimal, with a space before it.
void trace_add_bytes(struct text *out, const uint8_t *bytes, size_t size);

// Each takes over the writer.
typedef struct unspool_error *trace_format(struct trace_writer writer);

trace_format trace_write_tree, trace_write_instructions; // listing.c
trace_format trace_write_raw, trace_write_calls;	 // fuchsia/
trace_format trace_write_packets, trace_write_summary;	 // packets.c, summary.c
trace_format trace_write_chrome, trace_write_perfetto;	 // timeline.c
