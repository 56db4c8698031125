// Records in file order, out of a file, a pipe, the files of a folder, or the zstd stream inside
// any of them.
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/decompress.h"
#include "base/limits.h"
#include "model/budget.h"
#include "source/perf/reader.h"

#define AUXTRACE_RECORD_SIZE 48
#define MIN_ROOM_TO_EXPAND (64 * KIB)
#define RECORDS_PER_CHECK 16

// How far past a missing data file we look for another.
#define MAX_DATA_FILE_GAP 64

static bool has_data_file(const struct input *input, size_t number)
{
	struct stat status;
	AUTO_FREE char *path = memory_format("%s.%zu", input->name, number);
	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

// `perf record --threads` numbers its files from 0, and does not say how many there are.
static size_t count_data_files(const struct perf_reader *reader)
{
	struct input *input = reader->input;
	struct cursor version = cursor_over(reader->features[FEATURE_DIR_FORMAT], reader->swap);
	size_t count = 0;
	while (has_data_file(input, count))
		count++;
	bool is_missing = !count && take_u64(&version) == DIR_FORMAT_DATA_FILES;
	for (size_t gap = 1; !is_missing && gap <= MAX_DATA_FILE_GAP; gap++)
		is_missing = has_data_file(input, count + gap);
	if (is_missing)
		input_damaged(input, input->name, 0,
			      "its part %s.%zu is missing; only the parts before that are used",
			      input->name, count);
	return count;
}

struct unspool_error *perf_open_sources(struct perf_reader *reader, uint64_t promised_end)
{
	struct input *input = reader->input;
	bool has_data_files = input->folder || reader->features[FEATURE_DIR_FORMAT].size;
	size_t count = 1 + (has_data_files ? count_data_files(reader) : 0);
	TRY_ALLOC(reader->sources = NEW_ARRAY(struct perf_source, count));
	reader->source_count = count;
	reader->sources[0].file = &input->stream;
	reader->sources[0].promised_end = promised_end;
	input->bytes_total = input->stream.is_mapped ? input->stream.unread.size : 0;
	for (size_t i = 1; i < count; i++) {
		struct stream *file = reader->sources[i].file = &reader->sources[i].own_file;
		const char *path =
			arena_format(&input->strings.arena, "%s.%zu", input->name, i - 1);
		TRY_ALLOC(path);
		TRY(stream_open(file, path));
		input->bytes_total += stream_peek(file, 1).size;
		input->stream.stored_size += file->stored_size;
	}
	return NULL;
}

void perf_close_sources(struct perf_reader *reader)
{
	for (size_t i = 0; i < reader->source_count; i++) {
		ZSTD_freeDCtx(reader->sources[i].zstd);
		stream_close(&reader->sources[i].expanded);
		stream_close(&reader->sources[i].own_file);
	}
	free(reader->sources);
}

static bool is_plausible_type(uint32_t type)
{
	return (type && type <= RECORD_LAST_PLAUSIBLE) ||
	       (type >= RECORD_FIRST_OF_SIMPLEPERF && type <= RECORD_LAST_OF_SIMPLEPERF);
}

// How many bytes follow a tool's record outside the size in its header.
static uint64_t trailing_size(const struct perf_reader *reader, const struct perf_record *record)
{
	struct cursor body = record->body;
	if (record->type == RECORD_TRACING_DATA)
		return align_up(take_u32(&body), 8);
	// One vendor's perf used this number for something else, long before hardware traces.
	if (record->type == RECORD_AUXTRACE && reader->input->trace_setup.size &&
	    body.left >= AUXTRACE_RECORD_SIZE - RECORD_HEADER_SIZE)
		return take_u64(&body);
	// simpleperf's own records keep the top half of their size in `misc`.
	return record->type >= RECORD_FIRST_OF_SIMPLEPERF ? (uint64_t)record->misc << 16 : 0;
}

enum outcome {
	TAKEN,
	INCOMPLETE,
	NONSENSE,
};

static inline enum outcome take_record(struct perf_reader *reader, struct stream *stream,
				       struct perf_record *record)
{
	struct cursor header = cursor_over(stream_peek(stream, RECORD_HEADER_SIZE), reader->swap);
	record->type = take_u32(&header);
	record->misc = take_u16(&header);
	uint64_t size = take_u16(&header);
	if (unlikely(header.failed))
		return INCOMPLETE;
	if (unlikely(size < RECORD_HEADER_SIZE || !is_plausible_type(record->type)))
		return NONSENSE;
	struct bytes bytes = bytes_slice(stream_peek(stream, size), 0, size);
	record->body = cursor_at(bytes, RECORD_HEADER_SIZE, reader->swap);
	if (unlikely(record->type >= RECORD_FIRST_OF_TOOL && bytes.size)) {
		size = saturating_add(size, trailing_size(reader, record));
		if (!stream->is_mapped && size > LIMIT_REORDER_BYTES)
			return NONSENSE;
		bytes = bytes_slice(stream_peek(stream, size), 0, size);
		record->body = cursor_at(bytes, RECORD_HEADER_SIZE, reader->swap);
	}
	if (unlikely(!bytes.size))
		return INCOMPLETE;
	record->lease = stream->piece;
	stream_advance(stream, size);
	perf_prefetch_records(stream->unread, size);
	return TAKEN;
}

static void stop_at(struct perf_reader *reader, struct perf_source *source, uint64_t offset,
		    const char *cause)
{
	// The share that is missing is judged against the bytes that can be read.
	reader->input->bytes_total -= MIN(source->file->unread.size, reader->input->bytes_total);
	if (source->promised_end > offset)
		input_skipped(reader->input, source->file->name, offset,
			      source->promised_end - offset, "%s; only what comes before is used",
			      cause);
	else
		input_damaged(reader->input, source->file->name, offset,
			      "%s; only what comes before is used", cause);
	source->ended = true;
}

static void start_expanding(struct perf_source *source, const struct perf_record *record)
{
	struct cursor body = record->body;
	source->packed = record->type == RECORD_COMPRESSED ? cursor_rest(&body)
							   : take_bytes(&body, take_u64(&body));
	source->packed_offset = record->offset;
	if (!source->zstd) {
		source->zstd = ZSTD_createDCtx();
		stream_open_empty(&source->expanded, source->file->name);
	}
	if (!source->zstd) {
		memory_note_failure();
		source->ended = true;
	}
}

// NULL if all is well, else what went wrong.
static const char *expand_more(struct perf_reader *reader, struct perf_source *source)
{
	ZSTD_inBuffer in = { source->packed.at, source->packed.size, 0 };
	ZSTD_outBuffer out = { .size = MIN_ROOM_TO_EXPAND };
	out.dst = stream_room(&source->expanded, &out.size);
	if (!out.dst)
		return "out of memory";
	if (ZSTD_isError(decompress_note_enomem(ZSTD_decompressStream(source->zstd, &out, &in))))
		return "the compressed data is damaged";
	stream_filled(&source->expanded, out.pos);
	source->packed = bytes_from(source->packed, in.pos);
	source->zstd_has_more = out.pos == out.size;
	reader->expanded_bytes += out.pos;
	return NULL;
}

// False once the compressed records so far hold no further whole record.
static bool next_expanded(struct perf_reader *reader, struct perf_source *source,
			  struct perf_record *record)
{
	for (;;) {
		enum outcome outcome = take_record(reader, &source->expanded, record);
		record->offset = source->packed_offset;
		if (outcome == TAKEN)
			return true;
		if (outcome == INCOMPLETE && !source->packed.size && !source->zstd_has_more)
			return false;
		const char *fault = outcome == NONSENSE
					    ? "the compressed data holds no valid record"
					    : expand_more(reader, source);
		if (fault) {
			stop_at(reader, source, source->packed_offset, fault);
			return false;
		}
	}
}

// `perf record -o - 2>&1` leaves its closing words after the last record.
static bool is_recorder_message(struct stream *file)
{
	return bytes_start_with(stream_peek(file, 16), "[ perf record: ", 15);
}

static void end_source(struct perf_reader *reader, struct perf_source *source, enum outcome outcome)
{
	struct stream *file = source->file;
	source->ended = true;
	if (file->failure || is_recorder_message(file))
		return;
	if (outcome == NONSENSE)
		stop_at(reader, source, file->offset, "no valid record starts here");
	else if (file->unread.size)
		stop_at(reader, source, file->offset, "a record is cut off");
	else if (file->offset < source->promised_end)
		stop_at(reader, source, file->offset, "the file is cut off");
	else if (source->expanded.unread.size)
		stop_at(reader, source, file->offset, "a compressed record is cut off");
}

// Records that yield no event cost time too.
static void check_budget(struct perf_reader *reader, struct perf_source *source)
{
	struct input *input = reader->input;
	bool has_too_many = reader->records_taken > budget_of(input, BUDGET_RECORDS);
	if (source->ended ||
	    (!has_too_many && reader->expanded_bytes <= budget_of(input, BUDGET_EXPANSION)))
		return;
	budget_cut(input, has_too_many ? BUDGET_RECORDS : BUDGET_EXPANSION, source->file->name,
		   source->zstd ? source->packed_offset : source->file->offset);
	for (size_t i = 0; i < reader->source_count; i++)
		reader->sources[i].ended = true;
}

bool perf_source_next(struct perf_reader *reader, struct perf_source *source,
		      struct perf_record *record)
{
	record->file = source->file->name;
	if (unlikely(++reader->records_taken % RECORDS_PER_CHECK == 0))
		check_budget(reader, source);
	while (!source->ended) {
		if (source->zstd && next_expanded(reader, source, record))
			return true;
		if (source->ended)
			break;
		record->offset = source->file->offset;
		enum outcome outcome = take_record(reader, source->file, record);
		if (unlikely(outcome != TAKEN))
			end_source(reader, source, outcome);
		else if (record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2)
			start_expanding(source, record);
		else
			return true;
	}
	return false;
}
