// The records that perf itself writes. In pipe mode they stand in for the header.
#include "source/perf/reader.h"

#define ID_INDEX_ENTRY_SIZE 32
#define ID_INDEX_GUEST_ENTRY_SIZE 16
#define LAST_PLAUSIBLE_TRACE_KIND 32

static void read_attr(struct perf_reader *reader, const struct perf_record *record)
{
	struct cursor c = record->body, size_field = c;
	cursor_skip(&size_field, 4);
	uint32_t size = take_u32(&size_field);
	struct cursor attr = take_cursor(&c, size ? size : PERF_ATTR_SIZE_VER0);
	const char *fault = perf_add_attr(reader, attr, c);
	if (fault)
		input_damaged(reader->input, record->file, record->offset, "%s", fault);
}

// They come in the order of the attrs, though not for each.
static void read_event_type(struct perf_reader *reader, struct cursor c)
{
	uint64_t config = take_u64(&c);
	while (!c.failed && reader->attrs_past_types < reader->attrs.count) {
		uint32_t index = reader->attrs_past_types++;
		if (reader->attrs.at[index].config == config && !reader->attrs.at[index].is_named)
			return perf_name_attr(reader, index, cursor_rest(&c));
	}
}

static void read_event_update(struct perf_reader *reader, struct cursor c)
{
	uint64_t kind = take_u64(&c);
	const struct perf_id *id = perf_find_id(reader, take_u64(&c));
	if (id && kind == EVENT_UPDATE_NAME)
		perf_name_attr(reader, id->attr, cursor_rest(&c));
}

// Of all that the index says about an id, we need only the guest that it watches.
static void read_id_index(struct perf_reader *reader, struct cursor c)
{
	uint64_t count = take_u64(&c);
	struct cursor entries = cursor_over(take_array(&c, count, ID_INDEX_ENTRY_SIZE), c.swap);
	struct cursor guests =
		cursor_over(take_array(&c, count, ID_INDEX_GUEST_ENTRY_SIZE), c.swap);
	while (guests.left) {
		struct cursor entry = take_cursor(&entries, ID_INDEX_ENTRY_SIZE);
		struct cursor guest = take_cursor(&guests, ID_INDEX_GUEST_ENTRY_SIZE);
		struct perf_id *id = perf_find_id(reader, take_u64(&entry));
		int32_t machine = (int32_t)take_u64(&guest);
		if (id)
			id->machine = MAX(machine, 0);
	}
}

static void read_time_conversion(struct perf_reader *reader, struct cursor c)
{
	struct cycle_scale scale = { .shift = take_u64(&c) };
	scale.multiplier = take_u64(&c);
	scale.zero = take_u64(&c);
	if (c.failed || scale.shift >= 64 || reader->has_started)
		return;
	uint64_t base = take_u64(&c), mask = take_u64(&c);
	cursor_skip(&c, 1); // whether `zero` holds, without which perf writes no such record
	if (take_u8(&c)) {
		scale.base = base;
		scale.mask = mask;
	}
	reader->input->origin.cycles = scale;
}

static bool build_id_event(struct perf_reader *reader, const struct perf_record *record,
			   struct arena *arena, struct event *event)
{
	const struct perf_build_id *entry = perf_add_build_id(reader, record->misc, record->body);
	struct file_identity *identity = entry ? ARENA_NEW(arena, struct file_identity) : NULL;
	if (!identity)
		return false;
	identity->build_id = entry->id;
	event_start(event, EVENT_BUILD_ID);
	event->machine = entry->machine;
	event->map = (struct map){ .path = entry->path, .identity = identity };
	return true;
}

static void read_trace_setup(struct perf_reader *reader, struct cursor c)
{
	struct input *input = reader->input;
	struct bytes setup = cursor_rest(&c);
	uint32_t kind = take_u32(&c), padding = take_u32(&c);
	uint64_t pmu_type = take_u64(&c);
	if (c.failed || !kind || kind > LAST_PLAUSIBLE_TRACE_KIND || padding ||
	    input->trace_setup.size)
		return;
	setup.at = (uint8_t *)arena_copy(&input->strings.arena, setup.at, setup.size);
	if (setup.at)
		input->trace_setup = setup;
	vec_for_each(attr, &reader->attrs)
		if (attr->type == pmu_type)
			input->trace_config = attr->config;
}

static bool trace_data_event(const struct perf_record *record, struct event *event)
{
	struct cursor c = record->body;
	event_start(event, EVENT_TRACE_DATA);
	event->lease = record->lease;
	uint64_t size = take_u64(&c);
	event->trace.position = take_u64(&c);
	event->trace.reference = take_u64(&c);
	event->trace.stream = take_u32(&c);
	event->tid = (int32_t)take_u32(&c);
	event->cpu = (int32_t)take_u32(&c);
	cursor_skip(&c, c.left - size); // the trace comes last
	event->trace.bytes = cursor_rest(&c);
	return !c.failed;
}

bool perf_tool_record_event(struct perf_reader *reader, const struct perf_record *record,
			    struct arena *arena, struct event *event)
{
	struct cursor c = record->body;
	switch (record->type) {
	case RECORD_ATTR:
		read_attr(reader, record);
		return false;
	case RECORD_EVENT_TYPE:
		read_event_type(reader, c);
		return false;
	case RECORD_EVENT_UPDATE:
		read_event_update(reader, c);
		return false;
	case RECORD_TRACING_DATA: {
		uint64_t size = align_up(take_u32(&c), 8);
		cursor_skip(&c, c.left - size);
		if (reader->is_pipe)
			perf_read_feature(reader, FEATURE_TRACING_DATA, c);
		return false;
	}
	case RECORD_FEATURE: {
		uint64_t number = take_u64(&c);
		if (reader->is_pipe && !perf_read_feature(reader, number, c))
			input_skipped(reader->input, record->file, record->offset, 0,
				      "a feature record is damaged");
		return false;
	}
	case RECORD_FINISHED_INIT:
		reader->has_finished_init = true;
		return false;
	case RECORD_BUILD_ID:
		return build_id_event(reader, record, arena, event);
	case RECORD_ID_INDEX:
		read_id_index(reader, c);
		return false;
	case RECORD_TIME_CONV:
		read_time_conversion(reader, c);
		return false;
	case RECORD_AUXTRACE_INFO:
		read_trace_setup(reader, c);
		return false;
	case RECORD_AUXTRACE:
		return reader->input->trace_setup.size && trace_data_event(record, event);
	default:
		return false;
	}
}
