// FreeBSD's hwpmc logs as an input format.
#include "source/pmclog/reader.h"

#include "source/formats.h"
#include "source/ibs.h"

#define DEFAULT_KERNEL_START_32 0xc0000000
#define STAMP_OFFSET 8

static void report_bad_record(struct pmclog_reader *reader, uint64_t offset)
{
	struct cursor c = cursor_at(reader->file, offset, reader->swap);
	size_t left = c.left;
	uint32_t word = take_u32(&c);
	bool is_cut = c.failed || (word >> 24 == RECORD_MAGIC && (word & 0xffff) > left);
	reader->input->bytes_total = offset;
	if (is_cut)
		input_damaged(reader->input, reader->input->name, offset,
			      "the file ends inside a record");
	else
		input_skipped(reader->input, reader->input->name, offset, left,
			      "no record starts here, so the rest of the file is left out");
}

static bool is_sample(const struct pmclog_reader *reader, enum pmclog_type type)
{
	return type == PMCLOG_CALLCHAIN || (type == PMCLOG_PCSAMPLE && reader->abi == 3);
}

void pmclog_report_short(struct pmclog_reader *reader, const struct pmclog_record *record)
{
	input_skipped(reader->input, reader->input->name, record->offset,
		      is_sample(reader, record->type) ? record->size : 0,
		      "a record of type %u is shorter than its fields and was left out",
		      record->type);
}

static void note_kernel_file(struct pmclog_reader *reader, struct cursor c)
{
	int32_t pid = (int32_t)take_u32(&c);
	cursor_skip(&c, reader->abi == 3 ? 0 : sizeof(uint32_t));
	uint64_t start = take_address(reader, &c);
	if (pid == -1 && !c.failed)
		reader->kernel_start = MIN(reader->kernel_start, start);
}

// The limit is a setting that the log leaves out. It shows as the longest chain, if that is one of
// the defaults or the most that is allowed.
static uint16_t depth_limit_of(const struct pmclog_reader *reader, size_t longest)
{
	return longest == 128 || longest == (reader->abi == 3 ? 32 : 512) ? longest : 0;
}

// ABI 3 has one buffer and no usable clock, so its records stay as they are.
static inline uint64_t order_of(const struct pmclog_reader *reader, uint64_t stamp)
{
	return reader->abi == 3 ? 0 : stamp;
}

static void scan_other_record(struct pmclog_reader *reader, uint64_t offset)
{
	struct pmclog_record record = pmclog_record_at(reader, offset);
	struct cursor c = cursor_over(record.body, reader->swap);
	if (record.type == PMCLOG_PMCALLOCATE || record.type == PMCLOG_PMCALLOCATEDYN)
		pmclog_allocate(reader, record.type, &c);
	if (record.type == PMCLOG_MAP_IN || record.type == PMCLOG_PROCEXEC)
		pmclog_guess_width(reader, &record);
	if (record.type == PMCLOG_MAP_IN)
		note_kernel_file(reader, c);
}

static struct unspool_error *scan(struct pmclog_reader *reader, uint64_t offset)
{
	size_t longest_chain = 0, chain_sizes = 0;
	reader->kernel_start = UINT64_MAX;
	while (offset < reader->file.size) {
		struct pmclog_record record = pmclog_record_at(reader, offset);
		if (unlikely(!record.size)) {
			report_bad_record(reader, offset);
			break;
		}
		if (likely(record.type == PMCLOG_CALLCHAIN)) {
			size_t size = pmclog_scan_sample(reader, record.body);
			longest_chain = MAX(longest_chain, size);
			chain_sizes |= size;
		} else {
			scan_other_record(reader, offset);
		}
		TRY_ALLOC(runs_note(&reader->runs, order_of(reader, record.stamp), offset,
				    record.size));
		offset += record.size;
	}
	if (!reader->width && chain_sizes % sizeof(uint64_t))
		reader->width = 4;
	pmclog_settle_origin(reader);
	reader->blank_sample.depth_limit = depth_limit_of(reader, longest_chain / reader->width);
	if (reader->width == 4 && reader->kernel_start == UINT64_MAX)
		reader->kernel_start = DEFAULT_KERNEL_START_32;
	return NULL;
}

static struct unspool_error *open_reader(struct input *input)
{
	struct pmclog_reader *reader = input->reader = NEW(struct pmclog_reader);
	TRY_ALLOC(reader);
	TRY(stream_map_whole(&input->stream));
	reader->input = input;
	reader->file = reader->runs.file = input->stream.file.bytes;
	input->bytes_total = reader->file.size;
	TRY(pmclog_read_header(reader, &input->bytes_done));
	TRY(scan(reader, input->bytes_done));
	TRY_ALLOC(runs_rewind(&reader->runs));
	pmclog_match_requests(reader);
	reader->is_zen3 = ibs_is_zen3(input);
	pmclog_queue_opening_events(reader);
	return NULL;
}

static inline void step_over(struct pmclog_reader *reader, uint64_t offset, size_t size)
{
	struct cursor next = cursor_at(reader->file, offset + size + STAMP_OFFSET, reader->swap);
	runs_step(&reader->runs, size, order_of(reader, take_u64(&next)));
	reader->input->bytes_done += size;
}

static struct unspool_error *next_event(struct input *input, struct arena *arena,
					struct event *event)
{
	struct pmclog_reader *reader = input->reader;
	for (;;) {
		if (unlikely(reader->pending_count)) {
			*event = reader->pending[reader->pending_taken++];
			if (reader->pending_taken == reader->pending_count)
				reader->pending_taken = reader->pending_count = 0;
			return NULL;
		}
		const struct run *run = runs_first(&reader->runs);
		struct pmclog_record record =
			pmclog_record_at(reader, likely(run) ? run->offset : reader->file.size);
		if (unlikely(!record.size)) { // or the file has changed under us
			event_start(event, EVENT_END);
			return NULL;
		}
		step_over(reader, record.offset, record.size);
		if (unlikely(!is_sample(reader, record.type)))
			pmclog_queue_events(reader, &record);
		else if (likely(pmclog_sample_event(reader, &record, arena, event)))
			return NULL;
	}
}

static void close_reader(struct input *input)
{
	struct pmclog_reader *reader = input->reader;
	if (!reader)
		return;
	runs_free(&reader->runs);
	vec_free(&reader->pmcs);
	vec_free(&reader->events);
	vec_free(&reader->requests);
	vec_free(&reader->processes);
	table_free(&reader->pmc_table);
	table_free(&reader->event_table);
	table_free(&reader->process_table);
	free(reader);
}

const struct input_format pmclog_format = {
	.name = "pmclog",
	.recognises = pmclog_recognises,
	.open = open_reader,
	.next = next_event,
	.close = close_reader,
};
