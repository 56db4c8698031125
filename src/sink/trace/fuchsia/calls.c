// insntrace_print's "calls": a row for each call and return, and for each change of the time.
#include <inttypes.h>

#include "sink/trace/fuchsia/fuchsia.h"

#define TIME_WIDTH 24
#define INDENT 4
#define MAX_INDENT 4096

// What has been said of the current file.
struct said {
	uint64_t bus_ratio;
	uint64_t instructions, instructions_at_row;
	uint64_t first_ticks, row_ticks, lost_timing;
	size_t indent;
	bool is_in_call_row; // which waits for its target
	struct step last;
	bool is_resyncing;
};

struct printer {
	struct trace_writer writer;
	struct said said;
};

static uint64_t shown_cr3(const struct trace_stream_cursor *stream_cursor)
{
	return stream_cursor->cr3 == CR3_UNKNOWN ? 0 : stream_cursor->cr3;
}

// `at` is an offset into the step's block.
static void add_location(struct printer *printer, const struct step *step, uint64_t at,
			 bool has_cr3)
{
	struct text *out = printer->writer.out;
	const struct routine *routine = step->block->routine;
	uint64_t into = step->block->offset + at - routine->start;
	if (routine->symbol) {
		text_add_string(out, trace_writer_name(&printer->writer, routine, 0));
		if (into) {
			text_add_char(out, '+');
			text_add_decimal(out, into);
		}
		if (!(printer->writer.flags & UNSPOOL_TRACE_ADDRESSES))
			return;
		text_add_string(out, " [");
	}
	if (has_cr3) {
		text_add_hex(out, shown_cr3(printer->writer.replay.stream_cursor));
		text_add_char(out, ':');
	}
	text_add_hex(out, step->value + at);
	if (routine->symbol)
		text_add_char(out, ']');
}

static void add_time_column(struct printer *printer, uint64_t ticks)
{
	struct said *said = &printer->said;
	char column[64];
	if (ticks == said->row_ticks) {
		text_add_repeated(printer->writer.out, ' ', TIME_WIDTH);
		return;
	}
	if (!said->first_ticks)
		said->first_ticks = said->row_ticks = ticks;
	uint64_t origin =
		printer->writer.flags & UNSPOOL_TRACE_RELATIVE_TIME ? said->first_ticks : 0;
	snprintf(column, sizeof column, "%-9" PRIu64 " [%" PRId64 "]", ticks - MIN(origin, ticks),
		 (int64_t)(ticks - said->row_ticks));
	text_format(printer->writer.out, "%-*s", TIME_WIDTH, column);
	said->row_ticks = ticks;
}

static void add_padded(struct text *out, uint64_t value, size_t width)
{
	size_t digits = 1;
	for (uint64_t rest = value; rest >= 10; rest /= 10)
		digits++;
	text_add_repeated(out, ' ', width - MIN(digits, width));
	text_add_decimal(out, value);
}

// All of the row for the block's instruction `index`, but for a call's target and the line's end.
static void start_row(struct printer *printer, const struct step *step, size_t index)
{
	const struct block *block = step->block;
	struct text *out = printer->writer.out;
	struct said *said = &printer->said;
	bool is_last = index + 1 == block->count;
	const char *name = class_name(block, index);
	uint64_t number = said->instructions + index + 1;
	text_add_char(out, '[');
	add_padded(out, number, 8);
	text_add_string(out, "] ");
	add_time_column(printer, printer->writer.replay.stream_cursor->ticks);
	text_add_string(out, "[+");
	add_padded(out, number - said->instructions_at_row, 4);
	text_add(out, (char[]){ ']', ' ', space_of(block), ' ' }, 4);
	text_add_string(out, name);
	text_add_repeated(out, ' ', 8 - strlen(name) + MIN(said->indent, MAX_INDENT));
	add_location(printer, step, is_last ? block_last_offset(block) : 0, true);
	said->instructions_at_row = number;
}

static void end_row(struct printer *printer)
{
	struct text *out = printer->writer.out;
	uint32_t lost_mtc = printer->said.lost_timing >> 32, lost_cyc = printer->said.lost_timing;
	if (printer->writer.flags & UNSPOOL_TRACE_LOST_TIMING && lost_mtc)
		text_format(out, "  [lost-mtc:%" PRIu32 "]", lost_mtc);
	if (printer->writer.flags & UNSPOOL_TRACE_LOST_TIMING && lost_cyc)
		text_format(out, "  [lost-cyc:%" PRIu32 "]", lost_cyc);
	text_add_char(out, '\n');
}

// `target` is NULL if the trace does not go on there.
static void end_call_row(struct printer *printer, const struct step *target)
{
	if (!printer->said.is_in_call_row)
		return;
	if (target) {
		text_add_string(printer->writer.out, " -> ");
		add_location(printer, target, 0, false);
	}
	end_row(printer);
	printer->said.is_in_call_row = false;
	// What is not traced has returned by the time that the trace goes on.
	printer->said.indent += target ? INDENT : 0;
}

static void write_remark(struct printer *printer, const char *word, const struct step *step,
			 uint64_t at)
{
	text_add_string(printer->writer.out, word);
	if (step && step->block) {
		text_add_char(printer->writer.out, ' ');
		add_location(printer, step, at, true);
	}
	text_add_char(printer->writer.out, '\n');
}

static void write_bytes(struct printer *printer, const struct step *step)
{
	const struct block *block = step->block;
	struct text *out = printer->writer.out;
	for (size_t i = 0, at = 0; i < block->count; at += block->lengths[i++]) {
		text_format(out, "[%8" PRIu64 "] %" PRIx64 " %" PRIu64 " %7s:",
			    printer->said.instructions + i + 1, step->value + at,
			    printer->writer.replay.stream_cursor->ticks, class_name(block, i));
		trace_add_bytes(out, block->bytes + at, block->lengths[i]);
		text_add_char(out, '\n');
	}
}

static void write_rows(struct printer *printer, const struct step *step)
{
	const struct block *block = step->block;
	struct said *said = &printer->said;
	bool is_call = block->kind == BRANCH_CALL || block->kind == BRANCH_INDIRECT_CALL ||
		       block->kind == BRANCH_FAR_CALL;
	bool is_return = block->kind == BRANCH_RETURN || block->kind == BRANCH_FAR_RETURN;
	if (printer->writer.flags & UNSPOOL_TRACE_BYTES)
		write_bytes(printer, step);
	if (printer->writer.replay.stream_cursor->ticks != said->row_ticks &&
	    block->count > (is_call || is_return)) {
		start_row(printer, step, 0);
		end_row(printer);
	}
	if (is_call || is_return)
		start_row(printer, step, block->count - 1);
	said->is_in_call_row = is_call;
	if (is_return) {
		end_row(printer);
		said->indent -= MIN(said->indent, INDENT);
	}
}

static void write_calls(struct replay *replay, const struct step *steps, size_t count)
{
	struct printer *printer = WRITER_OF(struct printer, replay);
	struct said *said = &printer->said;
	bool is_shown = trace_writer_takes(&printer->writer, steps->block);
	end_call_row(printer, steps);
	if (said->is_resyncing && is_shown)
		write_remark(printer, "resynced", steps, 0);
	said->is_resyncing = false;
	struct step_parts parts = step_parts_of(steps, count);
	for (struct step part; step_parts_next(&parts, &part);) {
		if (is_shown && trace_writer_may_write(&printer->writer))
			write_rows(printer, &part);
		said->instructions += part.block->count;
	}
	said->last = step_last_part(&steps[count - 1]);
}

static void write_error(struct printer *printer, const struct gap *gap)
{
	struct said *said = &printer->said;
	if (!said->is_resyncing)
		text_format(printer->writer.out,
			    "[%8" PRIu64 "] %" PRIx64 ":%" PRIx64 ":%" PRIx64 ": error %s\n",
			    said->instructions, gap->offset,
			    shown_cr3(printer->writer.replay.stream_cursor), gap->address,
			    gap_text(gap->cause));
	said->is_resyncing = true;
	said->indent = 0;
}

static void note_calls(struct replay *replay, const struct step *note, const struct gap *gap)
{
	static const char *const words[NOTE_KIND_END] = {
		[NOTE_INTERRUPTED] = "interrupted", [NOTE_STOPPED] = "stopped",
		[NOTE_TRANSACTION] = "transaction", [NOTE_COMMITTED] = "committed",
		[NOTE_ABORTED] = "aborted",
	};
	struct printer *printer = WRITER_OF(struct printer, replay);
	struct said *said = &printer->said;
	enum note_kind kind = note->block->kind;
	const char *word =
		kind == NOTE_DISABLED && note->value ? words[NOTE_INTERRUPTED] : words[kind];
	bool has_new_ratio = kind == NOTE_BUS_RATIO && note->value != said->bus_ratio;
	trace_selection_note(&printer->writer.selection, replay, note);
	if (kind == NOTE_LOST_TIMING)
		said->lost_timing = note->value;
	if (kind == NOTE_BUS_RATIO)
		said->bus_ratio = note->value;
	if (gap || word || has_new_ratio || kind == NOTE_DISABLED)
		end_call_row(printer, NULL);
	if (has_new_ratio)
		text_format(printer->writer.out, "frequency %" PRIu64 "\n", note->value);
	if (gap)
		write_error(printer, gap);
	else if (word && printer->writer.selection.is_shown)
		write_remark(printer, word,
			     kind < NOTE_TRANSACTION && said->last.block ? &said->last : NULL,
			     said->last.block ? said->last.block->size : 0);
	said->indent += kind == NOTE_INTERRUPTED ? INDENT : 0; // its handler ends in a return
}

static void begin_calls(struct replay *replay)
{
	struct printer *printer = WRITER_OF(struct printer, replay);
	end_call_row(printer, NULL);
	printer->said = (struct said){ 0 };
	text_format(printer->writer.out,
		    "PT dump for id %" PRIu64 "\n%-10s %-9s %-13s %-7s %c %-7s %s\n",
		    replay->stream_cursor->stream->id, "REF#", "TIME", "DELTA", "INSNs", '@',
		    "ICLASS", "LOCATION");
}

static void finish_calls(struct replay *replay, struct thread_track *thread_track)
{
	(void)thread_track;
	end_call_row(WRITER_OF(struct printer, replay), NULL);
}

struct unspool_error *trace_write_calls(struct trace_writer writer)
{
	struct printer printer = { writer };
	printer.writer.style = DEMANGLE_NOT;
	struct unspool_error *error = trace_writer_run(
		&printer.writer, &(struct listener){ write_calls, NULL, note_calls, begin_calls,
						     finish_calls, .is_by_stream = true });
	trace_writer_free(&printer.writer);
	return error;
}
