// insntrace_print's "raw": a line for each instruction, and one for each change of state.
#include <inttypes.h>

#include "sink/trace/fuchsia/fuchsia.h"

// What has been said of the current file.
struct said {
	uint64_t cr3, bus_ratio;
	char space;
	bool has_function;
	const struct routine *function; // NULL if it is unknown
};

struct printer {
	struct trace_writer writer;
	struct said said;
	uint64_t bus_ratio;
};

static void begin_raw(struct replay *replay)
{
	struct printer *printer = WRITER_OF(struct printer, replay);
	struct text *out = printer->writer.out;
	printer->said = (struct said){ .cr3 = CR3_UNKNOWN };
	printer->bus_ratio = 0;
	text_add_string(out, "Dump of PT file ");
	text_add_printable(out, replay->stream_cursor->stream->file);
	text_format(out, ", id 0x%" PRIx64 "\n", replay->stream_cursor->stream->id);
}

static void write_changes(struct printer *printer, const struct block *block)
{
	const struct routine *function = block->routine->symbol ? block->routine : NULL;
	struct text *out = printer->writer.out;
	struct said *said = &printer->said;
	uint64_t cr3 = printer->writer.replay.stream_cursor->cr3;
	if (printer->bus_ratio != said->bus_ratio)
		text_format(out, "Core bus ratio is now %" PRIu64 "\n",
			    said->bus_ratio = printer->bus_ratio);
	if (cr3 != said->cr3)
		text_format(out, "CR3 is now 0x%" PRIx64 "\n", said->cr3 = cr3);
	if (space_of(block) != said->space)
		text_format(out, "Space is now %s\n", space_of(block) == 'K' ? "kernel" : "user");
	said->space = space_of(block);
	if (said->has_function && function == said->function)
		return;
	said->has_function = true;
	said->function = function;
	if (!function) {
		text_add_string(out, "Entering unknown function\n");
		return;
	}
	text_add_string(out, "Current function is now ");
	text_add_printable(out, function->module->path);
	text_add_char(out, ':');
	text_add_string(out, trace_writer_name(&printer->writer, function, 0));
	text_add_char(out, '\n');
}

static void write_raw(struct replay *replay, const struct step *steps, size_t count)
{
	struct printer *printer = WRITER_OF(struct printer, replay);
	struct text *out = printer->writer.out;
	if (!steps->block->count || !trace_writer_takes(&printer->writer, steps->block))
		return;
	write_changes(printer, steps->block);
	struct step_parts parts = step_parts_of(steps, count);
	for (struct step part;
	     step_parts_next(&parts, &part) && trace_writer_may_write(&printer->writer);) {
		const struct block *block = part.block;
		for (size_t i = 0, at = 0; i < block->count; at += block->lengths[i++]) {
			text_add_decimal(out, replay->stream_cursor->ticks);
			text_add_string(out, ": ");
			text_add_hex(out, part.value + at);
			text_add_string(out, ": ");
			text_add_string(out, class_name(block, i));
			text_add_char(out, '\n');
		}
	}
}

static void note_raw(struct replay *replay, const struct step *note, const struct gap *gap)
{
	(void)gap;
	struct printer *printer = WRITER_OF(struct printer, replay);
	trace_selection_note(&printer->writer.selection, replay, note);
	if (note->block->kind == NOTE_BUS_RATIO)
		printer->bus_ratio = note->value;
}

struct unspool_error *trace_write_raw(struct trace_writer writer)
{
	struct printer printer = { writer };
	printer.writer.style = DEMANGLE_NOT;
	struct unspool_error *error = trace_writer_run(
		&printer.writer, &(struct listener){ write_raw, .noted = note_raw,
						     .began = begin_raw, .is_by_stream = true });
	trace_writer_free(&printer.writer);
	return error;
}
