#include "sink/pack/fields.h"

static void add_entry(struct text *out, enum packed_entry kind, const void *body, size_t size)
{
	add_uleb(out, kind);
	add_uleb(out, size);
	text_add(out, body, size);
}

void put_number(struct packed_writer *writer, uint64_t value)
{
	add_uleb(&writer->section.entry, value);
}

void put_signed(struct packed_writer *writer, int64_t value)
{
	add_sleb(&writer->section.entry, value);
}

// A string that is new gets an entry of its own first.
void put_string(struct packed_writer *writer, const char *string)
{
	struct strings *strings = &writer->section.strings;
	size_t known = strings->all.count;
	uint32_t number = string ? strings_add(strings, string) : NONE;
	if (number == known)
		add_entry(&writer->file.entries, ENTRY_STRING, string, strlen(string) + 1);
	put_number(writer, number + 1);
}

void put_build_id(struct packed_writer *writer, const struct build_id *id)
{
	put_number(writer, id->size);
	text_add(&writer->section.entry, id->bytes, id->size);
}

void end_entry(struct packed_writer *writer, enum packed_entry kind)
{
	struct text *entry = &writer->section.entry;
	if (!entry->failure)
		add_entry(&writer->file.entries, kind, entry->at, entry->size);
	entry->size = 0;
}
