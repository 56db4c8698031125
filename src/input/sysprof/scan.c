// The first pass over a capture.
#include "input/sysprof/reader.h"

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
		return sysprof_note_gauges(reader, frame);
	case SYSPROF_METADATA:
		return sysprof_note_metadata(reader, frame);
	case SYSPROF_FILE_CHUNK:
		return sysprof_note_chunk(reader, frame, offset);
	case SYSPROF_OVERLAY:
		return sysprof_note_overlay(reader, frame);
	default:
		return;
	}
}

struct unspool_error *sysprof_scan(struct sysprof_reader *reader)
{
	struct input *input = reader->input;
	for (uint64_t offset = SYSPROF_FILE_HEADER_SIZE; offset < reader->file.size;) {
		struct cursor c = cursor_at(reader->file, offset, reader->swap);
		struct sysprof_frame frame = sysprof_frame_at(c);
		if (unlikely(!frame.size)) {
			input_damaged(input, input->name, offset, "%s", sysprof_describe_damage(c));
			break;
		}
		note_frame(reader, &frame, offset);
		if (unlikely(frame.body.failed))
			sysprof_report_short_frame(reader, &frame, offset);
		else
			TRY_ALLOC(runs_note(&reader->runs, frame.time, offset, frame.size));
		offset += frame.size;
	}
	return NULL;
}

void sysprof_report_short_frame(struct sysprof_reader *reader, const struct sysprof_frame *frame,
				uint64_t offset)
{
	// The number is not reserved, so a later Sysprof may give it to something else.
	if (frame->type == SYSPROF_STACK_USER)
		return;
	input_damaged(reader->input, reader->input->name, offset,
		      "a frame of type %u is shorter than its fields", frame->type);
}
