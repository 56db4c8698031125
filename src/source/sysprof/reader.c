// Sysprof's captures as an input format.
#include "source/sysprof/reader.h"

#include <time.h>

#include "base/decompress.h"
#include "source/formats.h"

#define VERSION_OFFSET 4
#define DATE_OFFSET 8
#define DATE_SIZE 64

// The header has the moment of the start twice: as a date, to the second, and by its own clock.
static struct recording_clock clock_of(const char *date, uint64_t start)
{
	struct tm parts = { 0 };
	const char *rest = strptime(date, "%Y-%m-%dT%H:%M:%S", &parts);
	rest = rest ? strptime(rest + strspn(rest, ".0123456789"), "%z", &parts) : NULL;
	long zone = parts.tm_gmtoff;
	int64_t seconds = rest && start ? timegm(&parts) - zone : 0;
	bool fits = seconds > 0 && seconds < INT64_MAX / (int64_t)NS_PER_SECOND;
	return clock_through(start, fits ? seconds * NS_PER_SECOND : 0);
}

static struct unspool_error *read_header(struct sysprof_reader *reader)
{
	struct input *input = reader->input;
	if (reader->file.size < SYSPROF_FILE_HEADER_SIZE)
		return input_error(input, reader->file.size, "the file ends inside its header");
	struct cursor c = cursor_at(reader->file, VERSION_OFFSET, false);
	unsigned version = take_u8(&c);
	if (version != 1)
		notify_warning(input->notifier,
			       "%s: is a Sysprof capture of version %u, and is read as version 1",
			       input->name, version);
	input->origin.big_endian = sysprof_is_big_endian(reader->file);
	reader->swap = input->origin.big_endian != HOST_IS_BIG_ENDIAN;
	c = cursor_at(reader->file, DATE_OFFSET, reader->swap);
	const char *date = input_keep_string(input, sysprof_take_field(&c, DATE_SIZE));
	input_add_fact(input, "date", date);
	input->origin.clock = clock_of(date, take_u64(&c));
	input->bytes_done = SYSPROF_FILE_HEADER_SIZE;
	return NULL;
}

// No frame maps the kernel, and its names go by address.
static void queue_kernel(struct sysprof_reader *reader)
{
	struct event event;
	event_start(&event, EVENT_MAP);
	event.map = (struct map){ .kind = MAP_KERNEL_IMAGE,
				  .size = UINT64_MAX,
				  .path = SYSPROF_KERNEL_PATH };
	sysprof_queue(reader, &event);
}

static struct unspool_error *open_reader(struct input *input)
{
	struct sysprof_reader *reader = input->reader = NEW(struct sysprof_reader);
	TRY_ALLOC(reader);
	TRY(stream_map_whole(&input->stream));
	reader->input = input;
	input->origin.recorder = RECORDER_SYSPROF;
	input->origin.lists_data_as_code = true;
	reader->file = reader->runs.file = input->stream.file.bytes;
	input->bytes_total = reader->file.size;
	reader->may_expand = decompress_allowance(reader->file.size);
	for (size_t i = 0; i < SYSPROF_EVENT_TYPES; i++)
		reader->event_types[i] = NONE;
	TRY(read_header(reader));
	TRY(sysprof_scan(reader));
	TRY_ALLOC(runs_rewind(&reader->runs) && sysprof_sort_tasks(reader));
	sysprof_describe_machine(reader);
	TRY_ALLOC(sysprof_translate_paths(reader) && sysprof_carry_symbols(reader) &&
		  sysprof_make_event_types(reader));
	queue_kernel(reader);
	return NULL;
}

// False unless it made `event`. Either way it may have queued some.
static inline bool frame_event(struct sysprof_reader *reader, struct sysprof_frame *frame,
			       uint64_t offset, struct arena *arena, struct event *event)
{
	switch (frame->type) {
	case SYSPROF_SAMPLE:
	case SYSPROF_TRACE:
	case SYSPROF_ALLOCATION:
	case SYSPROF_STACK_USER:
		return sysprof_sample_event(reader, frame, arena, event);
	case SYSPROF_MARK:
	case SYSPROF_LOG:
	case SYSPROF_DBUS_MESSAGE:
		return sysprof_mark_event(reader, frame, arena, event);
	case SYSPROF_MAP:
	case SYSPROF_PROCESS:
	case SYSPROF_FORK:
	case SYSPROF_EXIT:
		sysprof_queue_task_frame(reader, frame, offset);
		return false;
	case SYSPROF_CTRDEF:
	case SYSPROF_CTRSET:
		sysprof_queue_readings(reader, frame);
		return false;
	default:
		return false;
	}
}

static bool take_pending(struct sysprof_reader *reader, struct event *event)
{
	if (likely(!reader->pending.count))
		return false;
	*event = reader->pending.at[reader->pending_taken++];
	if (reader->pending_taken == reader->pending.count)
		reader->pending_taken = reader->pending.count = 0;
	return true;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct sysprof_reader *reader = input->reader;
	while (!take_pending(reader, event)) {
		if (likely(!reader->repeats_frame)) {
			if (!sysprof_next_frame(reader, &reader->frame, &reader->frame_offset)) {
				event_start(event, EVENT_END);
				break;
			}
			input->bytes_done += reader->frame.size;
		}
		struct sysprof_frame frame = reader->frame;
		reader->repeats_frame = false;
		if (likely(frame_event(reader, &frame, reader->frame_offset, arena, event)))
			break;
		if (frame.body.failed)
			sysprof_report_short_frame(reader, &frame, reader->frame_offset);
	}
	return NULL;
}

static void close_reader(struct input *input)
{
	struct sysprof_reader *reader = input->reader;
	if (!reader)
		return;
	sysprof_free_tasks(reader);
	sysprof_free_files(reader);
	runs_free(&reader->runs);
	vec_free(&reader->jit_names);
	vec_free(&reader->counters);
	vec_free(&reader->pending);
	table_free(&reader->jit_table);
	table_free(&reader->counter_table);
	free(reader);
}

const struct input_format sysprof_format = {
	.name = "sysprof",
	.recognises = sysprof_recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
