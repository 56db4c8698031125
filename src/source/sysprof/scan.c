// The first pass over a capture.
#include "source/sysprof/reader.h"

static void note_earlier_damage(struct input *input, struct cursor metadata, uint64_t offset)
{
	if (bytes_start_with(cursor_rest(&metadata), SYSPROF_DAMAGE_KEY, sizeof SYSPROF_DAMAGE_KEY))
		input_damaged(input, input->name, offset,
			      "the capture that this one was made from is cut or damaged here");
}

static void note_frame(struct sysprof_reader *reader, struct sysprof_frame *frame, uint64_t offset)
{
	switch (frame->type) {
	case SYSPROF_SAMPLE:
	case SYSPROF_TRACE:
	case SYSPROF_ALLOCATION:
	case SYSPROF_STACK_USER:
		return sysprof_note_sample(reader, frame);
	case SYSPROF_MAP:
	case SYSPROF_PROCESS:
	case SYSPROF_FORK:
	case SYSPROF_EXIT:
		return sysprof_note_task_frame(reader, frame, offset);
	case SYSPROF_JITMAP:
		return sysprof_note_jit_map(reader, frame);
	case SYSPROF_CTRDEF:
		return sysprof_note_counters(reader, frame);
	case SYSPROF_METADATA:
		note_earlier_damage(reader->input, frame->body, offset);
		return sysprof_note_metadata(reader, frame);
	case SYSPROF_FILE_CHUNK:
		return sysprof_note_chunk(reader, frame, offset);
	case SYSPROF_OVERLAY:
		return sysprof_note_overlay(reader, frame);
	default:
		return;
	}
}

static void report_bad_frame(struct input *input, struct cursor rest, uint64_t offset)
{
	input->bytes_total = offset;
	if (sysprof_is_cut_frame(rest))
		input_damaged(input, input->name, offset, "%s", sysprof_describe_damage(rest));
	else
		input_skipped(input, input->name, offset, rest.left, "%s",
			      sysprof_describe_damage(rest));
}

// A writer puts the end time and the place of the last index in the header as it finishes, which it
// cannot do in a pipe. The bundle of symbols is added only to a capture that has ended.
static void check_end(struct sysprof_reader *reader)
{
	struct input *input = reader->input;
	struct cursor c = cursor_at(reader->file, SYSPROF_END_TIME_OFFSET, reader->swap);
	uint64_t end_time = take_u64(&c), last_index = take_u64(&c);
	if (input->damage.is_unmeasured || sysprof_find_file(reader, "__symbols__"))
		return;
	if (last_index >= reader->file.size)
		input_damaged(input, input->name, reader->file.size,
			      "the file is cut off before its index");
	else if (!end_time)
		input_damaged(input, input->name, SYSPROF_END_TIME_OFFSET,
			      "the capture has no end time: its recorder did not finish it, or "
			      "wrote it to a pipe");
}

struct unspool_error *sysprof_scan(struct sysprof_reader *reader)
{
	struct input *input = reader->input;
	for (uint64_t offset = SYSPROF_FILE_HEADER_SIZE; offset < reader->file.size;) {
		struct cursor c = cursor_at(reader->file, offset, reader->swap);
		struct sysprof_frame frame = sysprof_frame_at(c);
		if (unlikely(!frame.size)) {
			report_bad_frame(input, c, offset);
			break;
		}
		note_frame(reader, &frame, offset);
		if (unlikely(frame.body.failed))
			sysprof_report_short_frame(reader, &frame, offset);
		else
			TRY_ALLOC(runs_note(&reader->runs, frame.time, offset, frame.size));
		offset += frame.size;
	}
	check_end(reader);
	return NULL;
}

void sysprof_report_short_frame(struct sysprof_reader *reader, const struct sysprof_frame *frame,
				uint64_t offset)
{
	// The number is not reserved, so a later Sysprof may give it to something else.
	if (frame->type == SYSPROF_STACK_USER && reader->arch_of_registers == ARCH_UNKNOWN)
		return;
	bool is_sample = frame->type == SYSPROF_SAMPLE || frame->type == SYSPROF_TRACE ||
			 frame->type == SYSPROF_ALLOCATION || frame->type == SYSPROF_STACK_USER;
	input_skipped(reader->input, reader->input->name, offset, is_sample ? frame->size : 0,
		      "a frame of type %u is shorter than its fields", frame->type);
}
