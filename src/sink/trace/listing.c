// A trace as text: every instruction, or every call, indented by its depth.
#include <inttypes.h>

#include "binary/disasm/disassembly.h"
#include "sink/trace/trace.h"

// Deeper calls are indented no further, and say their depth.
#define MAX_INDENTED 100
#define BYTES_COLUMN 31

struct listing {
	struct trace_writer writer;
	// Who the last heading was for.
	const struct thread_track *thread_track;
	const struct trace_stream_cursor *stream_cursor;
	uint64_t stamp_ticks;
	struct text stamp; // the time, as lines start with it
	struct disassembler *disassemblers[X86_16_BIT + 1];
};

static void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < ARRAY_SIZE(listing->disassemblers); i++)
		disassembler_free(listing->disassemblers[i]);
	text_free(&listing->stamp);
	trace_writer_free(&listing->writer);
}

static void write_heading(struct listing *listing, const struct trace_stream_cursor *stream_cursor)
{
	struct text *out = listing->writer.out;
	const struct traced_thread *thread = stream_cursor->thread_track->thread;
	struct thread_names names;
	name_traced_thread(thread, &names);
	text_add_string(out, "# ");
	text_add_printable(out, names.name);
	if (thread->pid != -1)
		text_format(out, " %" PRId32 "/%" PRId32, thread->pid, thread->tid);
	if (stream_cursor->stream->cpu != -1)
		text_format(out, " on CPU %" PRId32, stream_cursor->stream->cpu);
	text_add_char(out, '\n');
}

static void start_line(struct listing *listing)
{
	struct trace_writer *writer = &listing->writer;
	const struct trace_stream_cursor *stream_cursor = writer->replay.stream_cursor;
	if (unlikely(stream_cursor->thread_track != listing->thread_track ||
		     stream_cursor != listing->stream_cursor) &&
	    stream_cursor->thread_track)
		write_heading(listing, stream_cursor);
	listing->thread_track = stream_cursor->thread_track;
	listing->stream_cursor = stream_cursor;
	if (unlikely(stream_cursor->ticks != listing->stamp_ticks)) {
		uint64_t time = stream_cursor_time(&writer->replay),
			 first = writer->selection.first_time;
		listing->stamp_ticks = stream_cursor->ticks;
		listing->stamp.size = 0;
		if (stream_cursor->ticks) {
			trace_add_time(&listing->stamp, &writer->replay.trace->setup,
				       writer->flags & UNSPOOL_TRACE_RELATIVE_TIME
					       ? time - MIN(first, time)
					       : time);
			text_add_string(&listing->stamp, "  ");
		}
	}
	if (listing->stamp.size)
		text_add(writer->out, listing->stamp.at, listing->stamp.size);
}

static void add_place(struct trace_writer *writer, const struct routine *routine, uint64_t offset)
{
	text_add_string(writer->out, trace_writer_name(writer, routine, offset));
	if (routine->end && offset != routine->start) {
		text_add_string(writer->out, "+0x");
		text_add_hex(writer->out, offset - routine->start);
	}
}

static void write_gap(struct text *out, const struct gap *gap)
{
	text_format(out, "[gap: %s", gap_text(gap->cause));
	if (gap->address)
		text_format(out, ", at %" PRIx64, gap->address);
	if (gap->module) {
		text_add_string(out, " in ");
		text_add_printable(out, gap->module->path);
	}
	text_add_string(out, "]\n");
}

static void noted(struct replay *replay, const struct step *note, const struct gap *gap)
{
	static const char *const words[NOTE_KIND_END] = {
		[NOTE_INTERRUPTED] = "interrupt",   [NOTE_STOPPED] = "trace stopped",
		[NOTE_TRANSACTION] = "transaction", [NOTE_COMMITTED] = "committed",
		[NOTE_ABORTED] = "aborted",	    [NOTE_PTWRITE] = "ptwrite",
	};
	struct listing *listing = WRITER_OF(struct listing, replay);
	struct text *out = listing->writer.out;
	const char *word = words[note->block->kind];
	trace_selection_note(&listing->writer.selection, replay, note);
	if ((!gap && !word) ||
	    (!listing->writer.selection.is_shown && replay->stream_cursor->thread_track))
		return;
	start_line(listing);
	if (gap)
		write_gap(out, gap);
	else if (note->block->kind == NOTE_PTWRITE)
		text_format(out, "[%s 0x%" PRIx64 "]\n", word, note->value);
	else
		text_format(out, "[%s]\n", word);
}

static void write_call(struct replay *replay, enum move move, const struct step *step)
{
	struct listing *listing = WRITER_OF(struct listing, replay);
	struct trace_writer *writer = &listing->writer;
	size_t depth = replay->stream_cursor->thread_track->stack.frames.count;
	if (move == MOVE_RETURN || !trace_writer_takes(writer, step->block))
		return;
	start_line(listing);
	text_add_repeated(writer->out, ' ', 2 * MIN(depth, MAX_INDENTED));
	if (depth > MAX_INDENTED)
		text_format(writer->out, "(%zu) ", depth);
	if (move == MOVE_TAIL_CALL || move == MOVE_SURFACE)
		text_add_string(writer->out, move == MOVE_SURFACE ? "<- " : "-> ");
	add_place(writer, step->block->routine, step->block->offset);
	if (writer->flags & UNSPOOL_TRACE_ADDRESSES)
		text_format(writer->out, " [%" PRIx64 "]", step->value);
	text_add_char(writer->out, '\n');
}

struct unspool_error *trace_write_tree(struct trace_writer writer)
{
	CLEANUP(listing_free) struct listing listing = { writer };
	return trace_writer_run(&listing.writer,
				&(struct listener){ .moved = write_call, .noted = noted });
}

static struct unspool_error *open_disassembler(struct listing *listing, enum x86_mode mode)
{
	if (listing->disassemblers[mode])
		return NULL;
	return disassembler_new(mode == X86_64_BIT ? ARCH_X86_64 : ARCH_I386,
				mode == X86_16_BIT ? DISASSEMBLE_16_BIT : 0,
				&listing->disassemblers[mode]);
}

static void add_disassembly(struct listing *listing, enum x86_mode mode, struct bytes code,
			    uint64_t address)
{
	struct replay *replay = &listing->writer.replay;
	struct instruction instruction;
	if (replay->error || (replay->error = open_disassembler(listing, mode)))
		return;
	disassemble(listing->disassemblers[mode], code, address, &instruction);
	text_add_string(listing->writer.out, "  ");
	text_add_string(listing->writer.out, instruction.text);
}

static void write_block(struct listing *listing, const struct step *step)
{
	struct trace_writer *writer = &listing->writer;
	const struct block *block = step->block;
	for (size_t i = 0, at = 0; i < block->count; at += block->lengths[i++]) {
		struct bytes code = { block->bytes + at, block->lengths[i] };
		start_line(listing);
		text_add_hex(writer->out, step->value + at);
		if (writer->flags & UNSPOOL_TRACE_BYTES) {
			text_add_char(writer->out, ' ');
			trace_add_bytes(writer->out, code.at, code.size);
			text_add_repeated(writer->out, ' ',
					  BYTES_COLUMN - MIN(3 * code.size, BYTES_COLUMN));
		}
		text_add_string(writer->out, "  ");
		add_place(writer, block->routine, block->offset + at);
		if (writer->flags & UNSPOOL_TRACE_DISASSEMBLE)
			add_disassembly(listing, block->mode, code, step->value + at);
		text_add_char(writer->out, '\n');
	}
}

static void write_steps(struct replay *replay, const struct step *steps, size_t count)
{
	struct listing *listing = WRITER_OF(struct listing, replay);
	if (!trace_writer_takes(&listing->writer, steps->block))
		return;
	struct step_parts parts = step_parts_of(steps, count);
	for (struct step part;
	     step_parts_next(&parts, &part) && trace_writer_may_write(&listing->writer);)
		write_block(listing, &part);
}

struct unspool_error *trace_write_instructions(struct trace_writer writer)
{
	CLEANUP(listing_free) struct listing listing = { writer };
	if (writer.flags & UNSPOOL_TRACE_DISASSEMBLE)
		TRY(open_disassembler(&listing, X86_64_BIT));
	return trace_writer_run(&listing.writer,
				&(struct listener){ .ran = write_steps, .noted = noted });
}
