// Puts records in time order.
//
// perf writes one CPU's buffer after another, so a file is a series of runs that are each in order.
// Scanning only notes where the runs are; a heap of them then merges the records where they lie.
// Memory follows the number of runs, not of records, even in a file with no round markers.
#include "base/limits.h"
#include "source/perf/reader.h"

// Past this much that is scanned but not yet merged, scanned pages are given back at once.
#define MAX_RESIDENT_BYTES (64 * MIB)

// Real files have a run for each CPU and round, and one for each record that is a little late.
#define MAX_BUFFERED_RUNS (1 << 20)

static void close_run(struct perf_order *order)
{
	if (!order->open.records.size)
		return;
	struct perf_run *run = memory_alloc(sizeof *run);
	if (run && run_heap_push(&order->heap, (struct run){ order->open_first_time,
							     order->runs_made++, .state = run })) {
		*run = order->open;
	} else {
		lease_release(order->open.lease);
		free(run);
	}
	order->open = (struct perf_run){ 0 };
}

// Whether what waits in buffers passes the limits, each divided by `part`.
static bool is_crowded(const struct perf_order *order, const struct stream *stream, unsigned part)
{
	return order->heap.count && (stream->leased_bytes > LIMIT_REORDER_BYTES / part ||
				     order->heap.count > MAX_BUFFERED_RUNS / part);
}

// Keeps memory bounded when the scan runs far ahead of the merge.
static void enter_piece(struct perf_order *order, struct lease *piece)
{
	struct stream *stream = piece->stream;
	if (stream->is_mapped && stream->leased_bytes > MAX_RESIDENT_BYTES && order->scanned)
		lease_drop_pages(order->scanned);
	if (!stream->is_mapped && is_crowded(order, stream, 1)) {
		order->crowded = stream;
		order->was_hurried = true;
	}
	lease_release(order->scanned);
	order->scanned = lease_retain(piece);
}

// Once records have to go out of turn, they do until half of them are left.
static bool is_hurried(struct perf_order *order)
{
	if (order->crowded && !is_crowded(order, order->crowded, 2))
		order->crowded = NULL;
	return order->crowded;
}

static inline void queue_record(struct perf_order *order, const struct perf_source *source,
				const struct perf_record *record, uint64_t time)
{
	struct perf_run *open = &order->open;
	struct bytes whole = { record->body.at - RECORD_HEADER_SIZE,
			       record->body.left + RECORD_HEADER_SIZE };
	order->newest_time = MAX(order->newest_time, time);
	if (likely(open->records.size && open->records.at + open->records.size == whole.at &&
		   open->lease == record->lease && time >= order->open_last_time)) {
		open->records.size += whole.size;
	} else {
		close_run(order);
		order->open_first_time = time;
		*open = (struct perf_run){
			.records = whole,
			.lease = lease_retain(record->lease),
			.file = record->file,
			.offset = record->offset,
			.is_expanded = record->lease && record->lease->stream == &source->expanded,
		};
		if (record->lease && record->lease != order->scanned)
			enter_piece(order, record->lease);
	}
	order->open_last_time = time;
}

static inline struct cursor take_checked_record(struct cursor *run, uint32_t *type, uint16_t *misc)
{
	*type = take_u32(run);
	*misc = take_u16(run);
	return take_cursor(run, (uint64_t)take_u16(run) - RECORD_HEADER_SIZE);
}

static inline void pop_record(struct perf_reader *reader, struct perf_record *record)
{
	struct perf_order *order = &reader->order;
	struct perf_run *run = order->heap.at[0].state;
	struct cursor rest = cursor_over(run->records, reader->swap);
	record->body = take_checked_record(&rest, &record->type, &record->misc);
	record->lease = run->lease;
	record->file = run->file;
	record->offset = run->offset;
	size_t size = run->records.size - rest.left;
	run->offset += run->is_expanded ? 0 : size;
	reader->input->bytes_done =
		run->is_expanded ? run->offset : reader->input->bytes_done + size;
	run->records = cursor_rest(&rest);
	if (likely(rest.left)) {
		uint32_t type;
		uint16_t misc;
		struct cursor next = take_checked_record(&rest, &type, &misc);
		__builtin_prefetch(rest.at);
		perf_prefetch_records(cursor_rest(&rest), size);
		run_heap_advance_first(&order->heap, perf_time_of(reader, type, &next),
				       order->heap.at[0].offset);
	} else {
		lease_release(order->yielded);
		order->yielded = run->lease;
		free(run);
		run_heap_remove_first(&order->heap);
	}
}

// Rounds overlap, so only what the round before this one had reached is safe to let go.
static void finish_round(struct perf_reader *reader)
{
	struct perf_order *order = &reader->order;
	order->has_rounds = true;
	order->closes_rounds |= order->has_open_samples;
	order->has_open_samples = false;
	if (reader->source_count > 1)
		return; // a round speaks for its own file only
	close_run(order);
	order->release_up_to = order->newest_time_last_round;
	order->newest_time_last_round = order->newest_time;
}

// Scans until queued records may go, or until a record that has no place in time; true for that.
static bool scan(struct perf_reader *reader, struct perf_record *record)
{
	struct perf_order *order = &reader->order;
	struct perf_source *source = &reader->sources[order->source];
	order->release_up_to = 0;
	while (!order->release_up_to && !order->crowded) {
		if (!perf_source_next(reader, source, record)) {
			close_run(order);
			if (++order->source == reader->source_count)
				order->release_up_to = UINT64_MAX;
			return false;
		}
		if (record->type == RECORD_FINISHED_ROUND) {
			finish_round(reader);
			continue;
		}
		uint64_t time = record->type < RECORD_FIRST_OF_TOOL
					? perf_time_of(reader, record->type, &record->body)
					: 0;
		order->has_open_samples |=
			record->type == PERF_RECORD_SAMPLE && time < OFF_CPU_TOTALS_TIME;
		if (!time) {
			reader->input->bytes_done += RECORD_HEADER_SIZE + record->body.left;
			return true;
		}
		queue_record(order, source, record, time);
	}
	return false;
}

bool perf_next_record(struct perf_reader *reader, struct perf_record *record)
{
	struct perf_order *order = &reader->order;
	for (;;) {
		if (likely(order->heap.count && order->heap.at[0].time <= order->release_up_to) ||
		    is_hurried(order)) {
			pop_record(reader, record);
			return true;
		}
		if (order->source == reader->source_count)
			return false;
		if (scan(reader, record))
			return true;
	}
}

void perf_order_free(struct perf_order *order)
{
	vec_for_each(run, &order->heap) {
		lease_release(((struct perf_run *)run->state)->lease);
		free(run->state);
	}
	vec_free(&order->heap);
	lease_release(order->open.lease);
	lease_release(order->yielded);
	lease_release(order->scanned);
}
