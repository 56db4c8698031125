// The file header, the attrs and the table of feature sections.
#include <inttypes.h>
#include <sys/stat.h>

#include "source/perf/reader.h"

#define OLD_EVENT_TYPE_NAME_SIZE 64

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t attr_entry_size;
	struct section attrs, data, event_types;
	uint64_t features[FEATURE_BITS / 64];
};

bool perf_recognises(struct bytes head)
{
	return bytes_start_with(head, "PERFILE2", 8) || bytes_start_with(head, "2ELIFREP", 8) ||
	       bytes_start_with(head, "PERFFILE", 8);
}

static struct section take_section(struct cursor *c)
{
	uint64_t offset = take_u64(c);
	return (struct section){ offset, take_u64(c) };
}

static bool has_feature(const struct file_header *header, unsigned number)
{
	return header->features[number / 64] >> number % 64 & 1;
}

// The bits are an array of the recorder's `long`, whose size matters on a big-endian machine. Every
// perf records a host name, which tells the right reading.
static void take_feature_bits(struct cursor *c, struct file_header *header)
{
	struct cursor narrow = *c;
	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		header->features[i] = take_u64(c);
	if (has_feature(header, FEATURE_HOSTNAME) || !has_feature(header, FEATURE_HOSTNAME + 32) ||
	    c->swap == HOST_IS_BIG_ENDIAN)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++) {
		header->features[i] = take_u32(&narrow);
		header->features[i] |= (uint64_t)take_u32(&narrow) << 32;
	}
}

static struct unspool_error *read_attrs(struct perf_reader *reader,
					const struct file_header *header)
{
	struct input *input = reader->input;
	struct bytes file = input->stream.file.bytes;
	uint64_t entry_size = header->attr_entry_size;
	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_ENTRY_SIZE || entry_size > 4096)
		return input_error(input, 16,
				   "an event description cannot be %" PRIu64 " bytes long",
				   entry_size);
	struct bytes entries = bytes_slice(file, header->attrs.offset, header->attrs.size);
	if (entries.size < entry_size)
		return input_error(input, header->attrs.offset,
				   "the event descriptions are missing or cut off");
	uint64_t id_bytes = 0;
	for (struct cursor c = cursor_over(entries, reader->swap); c.left >= entry_size;) {
		uint64_t offset = c.at - file.at;
		struct cursor attr = take_cursor(&c, entry_size - SECTION_ENTRY_SIZE);
		struct section where = take_section(&c);
		struct bytes ids = bytes_slice(file, where.offset, where.size);
		id_bytes += ids.size;
		if (ids.size != where.size || id_bytes > file.size)
			return input_error(input, offset, "an event's ids lie outside the file");
		const char *fault = perf_add_attr(reader, attr, cursor_over(ids, reader->swap));
		if (fault)
			return input_error(input, offset, "%s", fault);
	}
	return NULL;
}

// Before EVENT_DESC, names were kept in a list by config.
static void read_event_types(struct perf_reader *reader, struct section where)
{
	struct bytes list = bytes_slice(reader->input->stream.file.bytes, where.offset, where.size);
	struct cursor c = cursor_over(list, reader->swap);
	for (size_t i = 0; i < reader->attrs.count && c.left; i++) {
		uint64_t config = take_u64(&c);
		struct bytes name = take_bytes(&c, OLD_EVENT_TYPE_NAME_SIZE);
		if (reader->attrs.at[i].config == config)
			perf_name_attr(reader, i, name);
	}
}

static void read_features(struct perf_reader *reader, const struct file_header *header)
{
	struct input *input = reader->input;
	struct bytes file = input->stream.file.bytes;
	struct cursor table =
		cursor_at(file, header->data.offset + header->data.size, reader->swap);
	for (unsigned number = 0; number < FEATURE_BITS; number++) {
		if (!has_feature(header, number))
			continue;
		struct section where = take_section(&table);
		struct bytes section = bytes_slice(file, where.offset, where.size);
		if (table.failed || section.size != where.size) {
			input_skipped(input, input->name, file.size, 0,
				      "the file ends before all of its closing sections; "
				      "build ids and event names may be missing");
			return;
		}
		reader->features[number] = section;
		if (!perf_read_feature(reader, number, cursor_over(section, reader->swap)))
			input_skipped(input, input->name, where.offset, 0,
				      "feature section %u is damaged", number);
	}
}

static void find_kcore_folder(struct input *input)
{
	struct stat status;
	const char *folder = arena_format(&input->strings.arena, "%s/kcore_dir", input->folder);
	if (folder && stat(folder, &status) == 0)
		input->origin.kcore_folder = folder;
}

static struct unspool_error *read_file_header(struct perf_reader *reader, uint64_t size,
					      uint64_t *promised_end)
{
	struct input *input = reader->input;
	TRY(stream_map_whole(&input->stream));
	struct bytes file = input->stream.file.bytes;
	struct cursor c = cursor_at(file, PIPE_HEADER_SIZE, reader->swap);
	struct file_header header = { .attr_entry_size = take_u64(&c) };
	header.attrs = take_section(&c);
	header.data = take_section(&c);
	header.event_types = take_section(&c);
	if (size >= FILE_HEADER_SIZE)
		take_feature_bits(&c, &header);
	if (c.failed)
		return input_error(input, file.size, "the file ends inside its header");
	TRY(read_attrs(reader, &header));
	if (header.data.offset < size || header.data.offset > file.size)
		return input_error(input, 40, "the header puts the records outside the file");
	read_event_types(reader, header.event_types);
	if (input->folder)
		find_kcore_folder(input);

	struct bytes records = bytes_from(file, header.data.offset);
	*promised_end = header.data.size ? saturating_add(header.data.offset, header.data.size) : 0;
	if (!header.data.size) {
		input_damaged(input, input->name, 48,
			      "the recorder did not finish this file; its samples are read, "
			      "but it has no build ids");
	} else if (header.data.size <= records.size) {
		records.size = header.data.size;
		read_features(reader, &header);
	}
	stream_seek(&input->stream, records);
	return NULL;
}

struct unspool_error *perf_read_header(struct perf_reader *reader, uint64_t *promised_end)
{
	struct input *input = reader->input;
	struct bytes head = stream_peek(&input->stream, PIPE_HEADER_SIZE);
	struct cursor c = cursor_over(head, false);
	uint64_t magic = take_u64(&c), size = take_u64(&c);
	if (c.failed)
		return input_error(input, head.size, "the file ends inside its header");
	// The old magic is the same in both byte orders, but only one gives a plausible size.
	reader->swap = bytes_start_with(head, "PERFFILE", 8) ? size >> 32 : magic != PERF_MAGIC;
	input->origin.big_endian = reader->swap != HOST_IS_BIG_ENDIAN;
	size = reader->swap ? __builtin_bswap64(size) : size;
	reader->is_pipe = size == PIPE_HEADER_SIZE;
	if (reader->is_pipe) {
		stream_advance(&input->stream, PIPE_HEADER_SIZE);
		return NULL;
	}
	if (size < OLD_FILE_HEADER_SIZE || size > 4096)
		return input_error(input, 8, "a perf.data header cannot be %" PRIu64 " bytes long",
				   size);
	return read_file_header(reader, size, promised_end);
}
