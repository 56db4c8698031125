// The file itself. Until it is finished, its header says that it has no data, as perf's does.
//
//	header, attrs, data, the table of feature sections, the sections
#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "model/budget.h"
#include "sink/pack/writer.h"

#define LARGEST_PAYLOAD (UINT16_MAX - 64)
#define SMALLEST_EVENT_TYPE_RECORD 80 // perf warns of a smaller one.
#define PADDING_SIZE KIB
#define STEPS_PER_EVENT 128 // These are for its map, or its names and labels.
#define SECTION_LEVEL 6
// A recorder runs for long and beside other programs, so it keeps little in memory.
#define LIVE_WINDOW_LOG 19
#define LIVE_TABLE_LOG 16
// Lists of calls have few long matches. These are several times as quick, for a quarter more bytes.
#define HEAP_LEVEL (-1)
#define HEAP_MIN_MATCH 7
#define HEAP_TABLE_LOG 12
#define SPILL_SIZE (64 * KIB)
#define ATTR_ENTRY_SIZE (PERF_ATTR_SIZE_VER5 + SECTION_ENTRY_SIZE)

struct file_header {
	uint64_t magic, size, attr_entry_size;
	struct {
		uint64_t offset, size;
	} attrs, data, event_types;
	uint64_t features[FEATURE_BITS / 64];
};
_Static_assert(sizeof(struct file_header) == FILE_HEADER_SIZE, "it is written as it is");

static struct unspool_error *write_at(struct packed_file *file, uint64_t offset, const void *data,
				      size_t size)
{
	int failure = lseek(file->fd, (off_t)offset, SEEK_SET) < 0
			      ? errno
			      : file_write_all(file->fd, data, size);
	file->size = MAX(file->size, offset + size);
	return failure ? error_system(failure, "cannot write the output") : NULL;
}

static struct unspool_error *write_out(struct packed_file *file, uint64_t offset)
{
	size_t size = file->out.size;
	file->out.size = 0;
	if (file->out.failure || file->records.failure || file->entries.failure ||
	    file->section.failure || memory_failure())
		return error_no_memory();
	return size ? write_at(file, offset, file->out.at, size) : NULL;
}

// All of `in` can be had back from what `out` then holds.
static void compress(ZSTD_CCtx *stream, struct bytes in, ZSTD_EndDirective how, struct text *out)
{
	char piece[16 * KIB];
	ZSTD_inBuffer from = { in.at, in.size, 0 };
	for (size_t left = 1; left && !out->failure;) {
		ZSTD_outBuffer to = { piece, sizeof piece, 0 };
		left = ZSTD_compressStream2(stream, &to, &from, how);
		text_add(out, piece, to.pos);
		out->failure = ZSTD_isError(left) ? ENOMEM : out->failure;
	}
}

// perf lets records of this type have any size. It knows their aligned successor only since 6.16.
static void add_compressed_record(struct text *out, struct bytes payload)
{
	size_t start = packed_start_record(out, RECORD_COMPRESSED, 0);
	text_add(out, payload.at, payload.size);
	packed_end_record(out, start);
}

// perf passes over records of this type, but stops at one whose size is no multiple of 8.
static void add_journal_record(struct text *out, struct bytes payload)
{
	size_t size = RECORD_HEADER_SIZE + PACKED_MAGIC_SIZE + payload.size;
	size_t padding = MAX(align_up(size, 8), SMALLEST_EVENT_TYPE_RECORD) - size;
	size_t start = packed_start_record(out, RECORD_EVENT_TYPE, padding);
	text_add(out, PACKED_MAGIC, PACKED_MAGIC_SIZE);
	text_add(out, payload.at, payload.size);
	text_add_repeated(out, 0, padding);
	packed_end_record(out, start);
}

// Spreads `payload` over as many records as it takes.
static void add_payload(struct text *out, void (*add_record)(struct text *, struct bytes),
			struct bytes payload)
{
	for (size_t size; (size = MIN(payload.size, LARGEST_PAYLOAD));
	     payload = bytes_from(payload, size))
		add_record(out, (struct bytes){ payload.at, size });
}

static void compress_entries(struct packed_file *file, ZSTD_EndDirective how)
{
	if (file->entries.size || how == ZSTD_e_end)
		compress(file->entry_stream, text_bytes(&file->entries), how, &file->section);
	file->entry_bytes += file->entries.size;
	file->entries.size = 0;
}

// How large a file has to be for a reader to expand `size` bytes from it.
static uint64_t least_size_for(uint64_t size, uint64_t free_size, uint64_t ratio)
{
	return size > free_size ? (size - free_size) / ratio + 1 : 0;
}

// Readers refuse what expands too far, so very regular data gets empty records to go with it.
static void pad_to(struct packed_file *file, uint64_t size)
{
	while (file->size + file->out.size < size && !file->out.failure) {
		size_t start = packed_start_record(&file->out, RECORD_EVENT_TYPE, 0);
		text_add_repeated(&file->out, 0, PADDING_SIZE);
		packed_end_record(&file->out, start);
	}
}

// `to_come` is how many bytes the file is certain to get after its records.
static struct unspool_error *pad_for_entries(struct packed_file *file, uint64_t to_come)
{
	if (file->entry_bytes > PACKED_MAX_ENTRY_BYTES)
		return error_new(
			UNSPOOL_ERROR_UNSUPPORTED,
			"cannot pack more than 4 GiB of stacks, names and marks in one file");
	uint64_t size =
		least_size_for(file->entry_bytes, PACKED_FREE_ENTRY_BYTES, PACKED_MAX_EXPANSION);
	pad_to(file, size - MIN(size, to_come));
	return NULL;
}

static void add_journal(struct packed_file *file)
{
	compress_entries(file, ZSTD_e_flush);
	add_payload(&file->out, add_journal_record,
		    bytes_from(text_bytes(&file->section), file->journaled));
	file->journaled = file->section.size;
}

// If the temporary file cannot be had or is full, the section stays in memory.
static void spill_section(struct packed_file *file)
{
	size_t size = file->section.size;
	if (size < SPILL_SIZE ||
	    (file->spill_fd < 0 && file_make_temporary(&file->spill_fd) != 0) ||
	    pwrite(file->spill_fd, file->section.at, size, (off_t)file->spilled) != (ssize_t)size)
		return;
	file->spilled += size;
	file->section.size = file->journaled = 0;
}

static struct unspool_error *write_section(struct packed_file *file)
{
	char piece[64 * KIB];
	for (uint64_t done = 0; done < file->spilled;) {
		ssize_t size = pread(file->spill_fd, piece, MIN(sizeof piece, file->spilled - done),
				     (off_t)done);
		if (size <= 0)
			return error_system(size ? errno : EIO,
					    "cannot read back the temporary file");
		TRY(write_at(file, file->size, piece, size));
		done += size;
	}
	return write_at(file, file->size, file->section.at, file->section.size);
}

// How large the file has to be for a reader's budget to cover it.
static uint64_t size_for_budget(const struct packed_writer *writer)
{
	const struct packed_file *file = &writer->file;
	const struct packed_section *section = &writer->section;
	uint64_t kept = (1 + COST_OF_AGGREGATE) * (section->forgotten_stacks + section->stacks) +
			COST_OF_FRAME * section->frames + COST_OF_MODULE * section->module_count;
	uint64_t sizes[] = {
		budget_size_for(BUDGET_EXPANSION, file->record_bytes),
		budget_size_for(BUDGET_RECORDS, MAX(file->events, writer->record_count) / 8 * 9),
		budget_size_for(BUDGET_STEPS, 2 * file->frames + STEPS_PER_EVENT * file->events),
		budget_size_for(BUDGET_KEPT, 2 * kept),
	};
	return MAX(MAX(sizes[0], sizes[1]), MAX(sizes[2], sizes[3]));
}

static void add_round(struct packed_writer *writer)
{
	struct packed_file *file = &writer->file;
	CLEANUP(text_free) struct text packed = { 0 };
	file->record_bytes += file->records.size;
	pad_to(file, size_for_budget(writer));
	if (file->records.size && file->is_compressed)
		compress(file->record_stream, text_bytes(&file->records), ZSTD_e_flush, &packed);
	else if (file->records.size)
		text_add(&file->out, file->records.at, file->records.size);
	file->records.size = 0;
	file->out.failure = packed.failure ? packed.failure : file->out.failure;
	add_payload(&file->out, add_compressed_record, text_bytes(&packed));
	packed_end_record(&file->out, packed_start_record(&file->out, RECORD_FINISHED_ROUND, 0));
}

// The entries go first, so that no sample in the file lacks its stack.
struct unspool_error *packed_flush_file(struct packed_writer *writer)
{
	struct packed_file *file = &writer->file;
	packed_end_calls(writer);
	if (writer->is_live) {
		add_journal(file);
		spill_section(file);
		TRY(pad_for_entries(file, 0));
	} else {
		compress_entries(file, ZSTD_e_continue);
	}
	if (file->records.size)
		add_round(writer);
	return write_out(file, file->size);
}

// Each attr's one id follows the attrs.
static struct unspool_error *write_attrs(struct packed_writer *writer, struct file_header *header,
					 uint64_t offset)
{
	struct text *out = &writer->file.out;
	size_t count = packed_attr_count(writer);
	header->attrs.offset = offset;
	header->attrs.size = count * ATTR_ENTRY_SIZE;
	for (uint32_t i = 0; i < count; i++) {
		packed_add_attr(writer, i, out);
		add_u64(out, offset + header->attrs.size + i * sizeof(uint64_t));
		add_u64(out, sizeof(uint64_t));
	}
	for (uint32_t i = 0; i < count; i++)
		add_u64(out, i + 1);
	return write_out(&writer->file, offset);
}

static void set_feature(struct file_header *header, unsigned number)
{
	header->features[number / 64] |= UINT64_C(1) << number % 64;
}

static struct file_header empty_header(void)
{
	return (struct file_header){ PERF_MAGIC, FILE_HEADER_SIZE, ATTR_ENTRY_SIZE };
}

static void use_little_memory(ZSTD_CCtx *stream)
{
	ZSTD_CCtx_setParameter(stream, ZSTD_c_windowLog, LIVE_WINDOW_LOG);
	ZSTD_CCtx_setParameter(stream, ZSTD_c_hashLog, LIVE_TABLE_LOG);
	ZSTD_CCtx_setParameter(stream, ZSTD_c_chainLog, LIVE_TABLE_LOG);
}

struct unspool_error *packed_begin_file(struct packed_writer *writer)
{
	struct packed_file *file = &writer->file;
	TRY_ALLOC((file->record_stream = ZSTD_createCCtx()) &&
		  (file->entry_stream = ZSTD_createCCtx()));
	ZSTD_CCtx_setParameter(file->record_stream, ZSTD_c_compressionLevel, PACKED_LEVEL);
	ZSTD_CCtx_setParameter(file->entry_stream, ZSTD_c_compressionLevel, SECTION_LEVEL);
	ZSTD_CCtx_setParameter(file->entry_stream, ZSTD_c_checksumFlag, 1);
	if (writer->is_live) {
		use_little_memory(file->record_stream);
		use_little_memory(file->entry_stream);
	}
	if (writer->is_live && writer->keeps_frees) {
		ZSTD_CCtx_setParameter(file->record_stream, ZSTD_c_compressionLevel, HEAP_LEVEL);
		ZSTD_CCtx_setParameter(file->record_stream, ZSTD_c_hashLog, HEAP_TABLE_LOG);
		ZSTD_CCtx_setParameter(file->record_stream, ZSTD_c_minMatch, HEAP_MIN_MATCH);
	}
	text_add(&file->section, PACKED_MAGIC, PACKED_MAGIC_SIZE);
	text_add(&file->section, (uint8_t[4]){ PACKED_VERSION }, 4);

	struct file_header header = empty_header();
	TRY(write_attrs(writer, &header, sizeof header));
	file->attr_room = packed_attr_count(writer);
	header.data.offset = file->data_offset = file->size;
	set_feature(&header, PACKED_FEATURE);
	return write_at(file, 0, &header, sizeof header);
}

static struct unspool_error *write_features(struct packed_writer *writer,
					    struct file_header *header)
{
	struct packed_file *file = &writer->file;
	CLEANUP(text_free) struct text sections = { 0 };
	size_t ends[FEATURE_BITS], count = 0;
	for (unsigned number = 0; number < PACKED_FEATURE; number++) {
		size_t start = sections.size;
		packed_add_feature(writer, number, &sections);
		if (sections.size > start) {
			set_feature(header, number);
			ends[count++] = sections.size;
		}
	}
	TRY_ALLOC(!sections.failure);
	set_feature(header, PACKED_FEATURE); // Ours comes last.
	ends[count++] = sections.size + file->spilled + file->section.size;
	for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
		add_u64(&file->out, file->size + count * SECTION_ENTRY_SIZE + start);
		add_u64(&file->out, ends[i] - start);
	}
	TRY(write_out(file, file->size));
	TRY(write_at(file, file->size, sections.at, sections.size));
	return write_section(file);
}

struct unspool_error *packed_finish_file(struct packed_writer *writer)
{
	struct packed_file *file = &writer->file;
	struct file_header header = empty_header();
	if (writer->is_live)
		add_journal(file);
	add_round(writer); // even an empty one, since no data would mean unfinished
	compress_entries(file, ZSTD_e_end);
	TRY(pad_for_entries(file, file->spilled + file->section.size));
	TRY(write_out(file, file->size));
	header.data.offset = file->data_offset;
	header.data.size = file->size - file->data_offset;
	TRY(write_features(writer, &header));
	// Some inputs come to describe more events as they go.
	TRY(write_attrs(writer, &header,
			packed_attr_count(writer) > file->attr_room ? file->size : sizeof header));
	return write_at(file, 0, &header, sizeof header);
}

void packed_file_free(struct packed_file *file)
{
	ZSTD_freeCCtx(file->record_stream);
	ZSTD_freeCCtx(file->entry_stream);
	text_free(&file->records);
	text_free(&file->entries);
	text_free(&file->section);
	text_free(&file->out);
	file_close(&file->spill_fd);
}
