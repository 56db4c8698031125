// perf.data as an input format.
#include "source/perf/reader.h"

#include <inttypes.h>

#include "source/formats.h"

static struct unspool_error *open_reader(struct input *input)
{
	struct perf_reader *reader = input->reader = NEW(struct perf_reader);
	TRY_ALLOC(reader);
	reader->input = input;
	input->perf = reader;
	input->origin.recorder = RECORDER_PERF;
	uint64_t promised_end = 0;
	TRY(perf_read_header(reader, &promised_end));
	return perf_open_sources(reader, promised_end);
}

// perf tells of the same loss as it happens and again, in totals, when it ends.
static void count_losses(struct perf_reader *reader)
{
	reader->input->lost = saturating_add(MAX(reader->lost_records, reader->lost_sample_totals),
					     reader->lost_samples);
}

// A pipe has no size and no last record, but perf ends a round each time that it has emptied the
// buffers. `perf inject` can put all of the rounds before the samples.
static void check_last_round(struct perf_reader *reader)
{
	const struct perf_order *order = &reader->order;
	struct input *input = reader->input;
	if (reader->is_pipe && order->has_open_samples && !input->damage.is_unmeasured &&
	    (order->closes_rounds || (reader->has_finished_init && !order->has_rounds)))
		input_damaged(input, input->name, input->stream.offset,
			      "the recording is cut off in the middle of a round");
}

static struct unspool_error *finish(struct perf_reader *reader)
{
	struct input *input = reader->input;
	if (reader->has_finished)
		return NULL;
	reader->has_finished = true;
	count_losses(reader);
	if (input->stream.refusal)
		return stream_error(&input->stream);
	if (input->stream.failure)
		return error_system(input->stream.failure, "%s: at offset %" PRIu64, input->name,
				    input->stream.offset);
	if (!reader->attrs.count)
		return input_error(input, PIPE_HEADER_SIZE, "the recording describes no events");
	if (reader->order.was_hurried)
		notify_warning(input->notifier,
			       "%s: more records waited for their turn than are kept, so some may "
			       "have been applied out of time order",
			       input->name);
	check_last_round(reader);
	perf_warn_of_unknown_ids(reader);
	return NULL;
}

static bool record_event(struct perf_reader *reader, const struct perf_record *record,
			 struct arena *arena, struct event *event)
{
	if (likely(record->type == PERF_RECORD_SAMPLE))
		return perf_sample_event(reader, record, arena, event);
	if (record->type < RECORD_FIRST_OF_TOOL)
		return perf_kernel_record_event(reader, record, arena, event);
	return perf_tool_record_event(reader, record, arena, event);
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct perf_reader *reader = input->reader;
	for (struct perf_record record;;) {
		if (unlikely(reader->group_values.left) &&
		    perf_next_group_event(reader, arena, event))
			return NULL;
		if (unlikely(reader->deferred.yielded < reader->deferred.ready.count)) {
			if (perf_next_deferred_event(reader, arena, event))
				return NULL;
		} else if (perf_next_record(reader, &record)) {
			if (record_event(reader, &record, arena, event))
				return NULL;
		} else if (reader->deferred.waiting) {
			perf_abandon_deferred(&reader->deferred);
		} else {
			event_start(event, EVENT_END);
			return finish(reader);
		}
	}
}

static void close_reader(struct input *input)
{
	struct perf_reader *reader = input->reader;
	if (!reader)
		return;
	perf_deferred_free(&reader->deferred);
	perf_order_free(&reader->order);
	perf_close_sources(reader);
	vec_free(&reader->attrs);
	vec_free(&reader->ids);
	table_free(&reader->id_table);
	vec_free(&reader->build_ids);
	table_free(&reader->build_id_table);
	vec_free(&reader->threads);
	table_free(&reader->thread_table);
	vec_free(&reader->readings);
	table_free(&reader->reading_table);
	free(reader);
}

const struct input_format perf_format = {
	.name = "perf",
	.recognises = perf_recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
