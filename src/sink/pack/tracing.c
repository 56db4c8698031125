// The names of processes that come with tracepoints.
#include <inttypes.h>

#include "sink/pack/writer.h"
#include "source/tracepoint/tracepoints.h"

// The lines from a tracepoint's id up to its print format; empty if there are none.
static struct bytes find_description(struct bytes data, uint64_t id)
{
	static const char last[] = "\nprint fmt:";
	char first[32];
	int length = snprintf(first, sizeof first, "\nID: %" PRIu64 "\n", id);
	const uint8_t *start = data.size ? memmem(data.at, data.size, first, length) : NULL;
	if (!start)
		return (struct bytes){ 0 };
	data = bytes_from(data, start + 1 - data.at);
	const uint8_t *end = memmem(data.at, data.size, last, strlen(last));
	return (struct bytes){ data.at, end ? (size_t)(end + 1 - data.at) : data.size };
}

// NULL if memory ran out.
static const struct tracepoint_format *format_of(struct packed_writer *writer, uint32_t event_type)
{
	struct packed_selection *selection = &writer->selection;
	while (selection->formats.count <= event_type)
		if (!vec_push(&selection->formats, (struct tracepoint_format){ 0 }))
			return NULL;
	struct tracepoint_format *format = &selection->formats.at[event_type];
	uint64_t id = writer->input->event_types.at[event_type].tracepoint;
	if (format->id == id)
		return format;
	vec_free(&format->fields);
	if (!tracepoint_format_parse(format, find_description(writer->input->tracing_data, id),
				     &selection->arena))
		format->fields.count = 0;
	format->id = id;
	return format;
}

// The result is empty if the field does not lie within `raw`.
static struct bytes text_of(const struct tracepoint_field *field, struct bytes raw, bool swap)
{
	struct cursor c = cursor_at(raw, field->offset, swap);
	if (field->place == FIELD_IN_PLACE)
		return take_bytes(&c, field->size);
	uint32_t where = take_u32(&c);
	uint64_t base = field->place == FIELD_RELATIVE ? (uint64_t)field->offset + field->size : 0;
	c = cursor_at(raw, base + (where & 0xffff), swap);
	return take_bytes(&c, where >> 16);
}

// `prev_comm` is the sampled thread's own name, and a swapper is a CPU with nothing to do.
static bool is_kept_name(const struct packed_selection *selection, const char *field,
			 struct bytes text)
{
	const char *name = (const char *)text.at;
	return memchr(name, '\0', text.size) &&
	       (same_string(field, "prev_comm") || starts_with(name, "swapper/") ||
		strings_find(&selection->names, name) != NONE);
}

bool packed_blank_other_names(struct packed_writer *writer, uint32_t event_type, struct bytes *raw)
{
	struct packed_selection *selection = &writer->selection;
	if (!raw->size || writer->input->event_types.at[event_type].raw_kind != RAW_TRACEPOINT)
		return true;
	const struct tracepoint_format *format = format_of(writer, event_type);
	if (!format || !vec_reserve(&selection->raw, raw->size))
		return false;
	raw->at = memcpy(selection->raw.at, raw->at, raw->size);
	bool swap = writer->input->origin.big_endian != HOST_IS_BIG_ENDIAN;
	vec_for_each(field, &format->fields) {
		if (!field->is_text || !strstr(field->name, "comm"))
			continue;
		struct bytes text = text_of(field, *raw, swap);
		if (!text.size)
			continue;
		// What follows a name's NUL can be the rest of an earlier name.
		size_t kept = is_kept_name(selection, field->name, text)
				      ? strlen((const char *)text.at)
				      : 0;
		memset(selection->raw.at + (text.at - raw->at) + kept, 0, text.size - kept);
	}
	return true;
}

void packed_add_tracing_data(struct bytes data, struct text *out)
{
	data = tracepoints_without_processes(data);
	text_add(out, data.at, data.size);
	add_u64(out, 0); // This is the size of the list.
}
