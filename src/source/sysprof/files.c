// Files that a capture holds copies of, in chunks.
#include "base/decompress.h"
#include "source/sysprof/reader.h"

#define PATH_SIZE 256

static struct sysprof_file *find_exactly(const struct sysprof_reader *reader, const char *path)
{
	table_for_each_match(index, &reader->file_table, hash_string(path))
		if (same_string(reader->files.at[index].path, path))
			return &reader->files.at[index];
	return NULL;
}

void sysprof_note_chunk(struct sysprof_reader *reader, struct sysprof_frame *frame, uint64_t offset)
{
	struct cursor *c = &frame->body;
	bool is_last = take_u8(c) & (reader->input->origin.big_endian ? 0x80 : 0x01);
	cursor_skip(c, 1);
	uint16_t size = take_u16(c);
	struct bytes name = take_text_field(c, PATH_SIZE);
	struct bytes data = take_bytes(c, size);
	if (c->failed)
		return;
	const char *path = input_keep_string(reader->input, name);
	struct sysprof_file *file = find_exactly(reader, path);
	if (!file) {
		struct sysprof_file fresh = { path, .offset = offset };
		if (table_push(&reader->file_table, hash_string(path), &reader->files, fresh) ==
		    NONE)
			return;
		file = vec_last(&reader->files);
	}
	if (!file->is_whole && vec_push(&file->chunks, data))
		file->is_whole = is_last;
}

struct sysprof_file *sysprof_find_file(struct sysprof_reader *reader, const char *path)
{
	char packed[PATH_SIZE + sizeof ".gz"];
	struct sysprof_file *file = find_exactly(reader, path);
	snprintf(packed, sizeof packed, "%s.gz", path);
	return file ? file : find_exactly(reader, packed);
}

// NULL if all is well, else what is wrong with the file.
static const char *expand(struct sysprof_reader *reader, struct sysprof_file *file,
			  struct bytes packed)
{
	size_t size;
	bool is_too_large;
	uint8_t *expanded =
		decompress_file_within(packed, reader->may_expand, &size, &is_too_large);
	if (!expanded) {
		reader->may_expand /= 2; // the attempt may have taken all of it
		return is_too_large ? "expands beyond any real one" : "is damaged";
	}
	reader->may_expand -= size;
	file->contents = (struct bytes){ expanded, size };
	return NULL;
}

struct bytes sysprof_contents(struct sysprof_reader *reader, struct sysprof_file *file)
{
	if (!file || !file->chunks.count)
		return file ? file->contents : (struct bytes){ 0 };
	struct text joined = { 0 };
	vec_for_each(chunk, &file->chunks)
		text_add(&joined, chunk->at, chunk->size);
	vec_free(&file->chunks);
	// Half a list of symbols would give its last name to all that is missing.
	bool is_usable = file->is_whole && !joined.failure;
	if (is_usable && !ends_with(file->path, ".gz"))
		return file->contents = text_bytes(&joined);
	const char *fault = is_usable ? expand(reader, file, text_bytes(&joined)) : "is cut short";
	text_free(&joined);
	// A file with no last chunk shows that the capture itself is cut.
	if (!file->is_whole)
		input_damaged(reader->input, reader->input->name, file->offset,
			      "the embedded file %s %s", file->path, fault);
	else if (fault)
		input_skipped(reader->input, reader->input->name, file->offset, 0,
			      "the embedded file %s %s", file->path, fault);
	return file->contents;
}

void sysprof_drop_contents(struct sysprof_file *file)
{
	if (!file)
		return;
	free((void *)file->contents.at);
	file->contents = (struct bytes){ 0 };
}

void sysprof_free_files(struct sysprof_reader *reader)
{
	vec_for_each(file, &reader->files) {
		vec_free(&file->chunks);
		sysprof_drop_contents(file);
	}
	vec_free(&reader->files);
	table_free(&reader->file_table);
}
