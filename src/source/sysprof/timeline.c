// Marks, logs, D-Bus messages and counters: what a timeline shows beside the samples.
#include "base/lines.h"
#include "source/sysprof/reader.h"

#define DEFINITION_SIZE 128
#define GROUP_SIZE 96
#define GROUP_READINGS 8
#define DBUS_FIXED_HEADER_SIZE 12

struct counter_definition {
	struct bytes category, name, description;
	struct sysprof_counter counter;
	uint64_t value;
};

// The items of a CTRDEF or a CTRSET.
static struct cursor take_items(struct cursor *body, size_t item_size)
{
	uint16_t count = take_u16(body);
	cursor_skip(body, 6);
	return take_cursor(body, count * item_size);
}

static struct counter_definition take_definition(struct cursor *c)
{
	struct counter_definition definition;
	definition.category = sysprof_take_field(c, 32);
	definition.name = sysprof_take_field(c, 32);
	definition.description = sysprof_take_field(c, 52);
	definition.counter.id = take_u24(c);
	definition.counter.is_real = take_u8(c);
	definition.value = take_u64(c);
	return definition;
}

static uint32_t find_counter(const struct sysprof_reader *reader, uint32_t id)
{
	table_for_each_match(index, &reader->counter_table, hash_u64(id))
		if (reader->counters.at[index].id == id)
			return index;
	return NONE;
}

void sysprof_note_counters(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	struct input *input = reader->input;
	for (struct cursor c = take_items(&frame->body, DEFINITION_SIZE); c.left;) {
		struct counter_definition definition = take_definition(&c);
		uint32_t id = definition.counter.id;
		struct counter counter = { input_keep_string(input, definition.category),
					   input_keep_string(input, definition.name),
					   input_keep_string(input, definition.description) };
		if (find_counter(reader, id) == NONE && vec_reserve(&input->counters, 1) &&
		    table_push(&reader->counter_table, hash_u64(id), &reader->counters,
			       definition.counter) != NONE)
			input->counters.at[input->counters.count++] = counter;
	}
}

static void queue_reading(struct sysprof_reader *reader, const struct sysprof_frame *frame,
			  uint32_t id, uint64_t bits)
{
	struct event event;
	sysprof_start_event(&event, EVENT_COUNTER, frame);
	event.counter.index = find_counter(reader, id);
	if (event.counter.index == NONE)
		return;
	if (reader->counters.at[event.counter.index].is_real)
		memcpy(&event.counter.value, &bits, sizeof bits);
	else
		event.counter.value = (double)(int64_t)bits;
	sysprof_queue(reader, &event);
}

void sysprof_queue_readings(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	bool defines = frame->type == SYSPROF_CTRDEF;
	struct cursor c = take_items(&frame->body, defines ? DEFINITION_SIZE : GROUP_SIZE);
	while (defines && c.left) {
		struct counter_definition definition = take_definition(&c);
		// Recorders leave it 0 when they have not measured yet.
		if (definition.value)
			queue_reading(reader, frame, definition.counter.id, definition.value);
	}
	while (c.left) {
		struct cursor ids = take_cursor(&c, GROUP_READINGS * sizeof(uint32_t));
		struct cursor values = take_cursor(&c, GROUP_READINGS * sizeof(uint64_t));
		for (uint32_t id; ids.left && (id = take_u32(&ids));)
			queue_reading(reader, frame, id, take_u64(&values));
	}
}

static const char *take_text(struct cursor *c, size_t size, struct arena *arena)
{
	struct bytes field = sysprof_take_field(c, size);
	const char *text = arena_copy(arena, field.at, field.size);
	return text ? text : "";
}

static struct mark take_mark(struct cursor *c, struct arena *arena)
{
	struct mark mark = { .duration = sysprof_take_time(c) };
	cursor_has(c, 24 + 40);
	mark.group = take_text(c, 24, arena);
	mark.name = take_text(c, 40, arena);
	mark.message = take_text(c, c->left, arena);
	return mark;
}

// GLib's levels are bits, from the gravest up.
static const char *level_name(uint16_t level)
{
	static const char *const names[] = { "error",	"critical", "warning",
					     "message", "info",	    "debug" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (level & 4 << i)
			return names[i];
	return "log";
}

static struct mark take_log(struct cursor *c, struct arena *arena)
{
	struct mark mark = { .name = level_name(take_u16(c)), .has_private_message = true };
	cursor_skip(c, 6);
	cursor_has(c, 32);
	mark.group = take_text(c, 32, arena);
	mark.message = take_text(c, c->left, arena);
	return mark;
}

// The recorder tells of its own losses in its log.
static void note_loss(struct sysprof_reader *reader, const struct event *log)
{
	static const char prefix[] = "Lost ";
	const char *message = log->mark.message;
	if (!same_string(log->mark.group, "Sampler") || !starts_with(message, prefix))
		return;
	struct bytes text = { (const uint8_t *)message, strlen(message) };
	struct cursor c = cursor_at(text, strlen(prefix), false);
	struct event loss = *log;
	loss.kind = EVENT_LOSS;
	loss.lost = take_decimal(&c);
	if (c.failed)
		return;
	reader->input->lost = saturating_add(reader->input->lost, loss.lost);
	sysprof_queue(reader, &loss);
}

static void align_in(struct cursor *c, struct bytes message, size_t alignment)
{
	size_t offset = c->at - message.at;
	cursor_skip(c, align_up(offset, alignment) - offset);
}

// "interface.member" from the header's fields. The body may hold secrets, and is left alone.
static const char *describe_dbus_message(struct bytes message, struct arena *arena)
{
	enum {
		INTERFACE = 2,
		MEMBER = 3,
		ERROR_NAME = 4,
		FIELD_COUNT
	};
	const char *fields[FIELD_COUNT] = { "", "", "", "", "" };
	bool is_big_endian = bytes_start_with(message, "B", 1);
	struct cursor c =
		cursor_at(message, DBUS_FIXED_HEADER_SIZE, is_big_endian != HOST_IS_BIG_ENDIAN);
	uint32_t size = take_u32(&c);
	for (c.left = MIN(c.left, size); c.left; align_in(&c, message, 8)) {
		uint8_t code = take_u8(&c), signature_length = take_u8(&c), type = take_u8(&c);
		cursor_skip(&c, signature_length == 1 ? 1 : UINT64_MAX);
		cursor_skip(&c, type == 'g' ? 1 : sizeof(uint32_t)); // a length, or a number
		const char *text = type == 'u' ? "" : take_string(&c);
		if (code < FIELD_COUNT)
			fields[code] = text;
	}
	const char *text =
		arena_format(arena, "%s%s%s%s", fields[INTERFACE], *fields[INTERFACE] ? "." : "",
			     fields[MEMBER], fields[ERROR_NAME]);
	return text ? text : "";
}

static struct mark take_dbus_message(struct cursor *c, bool is_big_endian, struct arena *arena)
{
	static const char *const buses[] = { "D-Bus system", "D-Bus session", "D-Bus accessibility",
					     "D-Bus" };
	static const char *const kinds[] = { "message", "call", "reply", "error", "signal" };
	uint16_t bits = take_u16(c);
	struct bytes message = take_bytes(c, take_u16(c));
	struct cursor head = cursor_at(message, 1, false);
	uint8_t kind = take_u8(&head);
	return (struct mark){ buses[is_big_endian ? bits >> 14 : bits & 3],
			      kinds[kind < ARRAY_SIZE(kinds) ? kind : 0],
			      describe_dbus_message(message, arena) };
}

bool sysprof_mark_event(struct sysprof_reader *reader, struct sysprof_frame *frame,
			struct arena *arena, struct event *event)
{
	struct cursor *c = &frame->body;
	sysprof_start_event(event, EVENT_MARK, frame);
	if (frame->type == SYSPROF_MARK) {
		event->mark = take_mark(c, arena);
	} else if (frame->type == SYSPROF_LOG) {
		event->mark = take_log(c, arena);
		note_loss(reader, event);
	} else {
		event->mark = take_dbus_message(c, reader->input->origin.big_endian, arena);
	}
	return !c->failed;
}
