// The events that a packed recording keeps in its section, since perf has no record for them.
#include "source/packed/reader.h"

static int32_t take_id(struct cursor *c)
{
	return (int32_t)take_sleb(c);
}

static bool read_map(struct packed_reader *reader, struct cursor *c, uint64_t flags,
		     struct map *map)
{
	struct file_identity *identity =
		ARENA_NEW(&reader->perf.input->strings.arena, struct file_identity);
	if (!identity)
		return false;
	*map = (struct map){ .is_data = flags & PACKED_EVENT_DATA_MAP, .identity = identity };
	map->kind = packed_value(WORDS_OF_MAPS, packed_take_string(reader, c), MAP_USER);
	map->start = take_uleb(c);
	map->size = take_uleb(c);
	map->offset = take_uleb(c);
	map->path = packed_take_text(reader, c);
	map->reference = packed_take_string(reader, c);
	identity->build_id = packed_take_build_id(c);
	map->anchor = packed_value(WORDS_OF_ANCHORS, packed_take_string(reader, c), ANCHOR_NONE);
	map->page_shift = take_uleb(c);
	map->is_fallback = flags & PACKED_EVENT_FALLBACK_MAP;
	return map->page_shift < 64;
}

static void read_mark(const struct packed_reader *reader, struct cursor *c, struct mark *mark)
{
	mark->group = packed_take_text(reader, c);
	mark->name = packed_take_text(reader, c);
	mark->message = packed_take_text(reader, c);
	mark->duration = take_uleb(c);
}

static bool read_reading(const struct packed_reader *reader, struct cursor *c, struct event *event)
{
	uint64_t index = take_uleb(c), bits = take_uleb(c);
	event->counter.index = index;
	memcpy(&event->counter.value, &bits, sizeof bits);
	return index < reader->perf.input->counters.count;
}

static bool read_body(struct packed_reader *reader, struct cursor *c, uint64_t flags,
		      struct event *event)
{
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		return read_map(reader, c, flags, &event->map);
	case EVENT_FORK:
		event->fork.parent_pid = take_id(c);
		event->fork.parent_tid = take_id(c);
		event->fork.was_running = flags & PACKED_EVENT_WAS_RUNNING;
		return true;
	case EVENT_EXEC:
	case EVENT_NAME:
		event->name.name = packed_take_text(reader, c);
		event->name.scope =
			packed_value(WORDS_OF_SCOPES, packed_take_string(reader, c), NAME_COMM);
		return true;
	case EVENT_EXIT:
		event->exit.whole_process = flags & PACKED_EVENT_WHOLE_PROCESS;
		return true;
	case EVENT_SWITCH:
		event->context_switch.out = flags & PACKED_EVENT_SWITCH_OUT;
		event->context_switch.preempted = flags & PACKED_EVENT_PREEMPTED;
		event->context_switch.other_pid = take_id(c);
		event->context_switch.other_tid = take_id(c);
		return true;
	case EVENT_LOSS:
		event->lost = take_uleb(c);
		return true;
	case EVENT_FREE:
		event->freed = take_uleb(c);
		return true;
	case EVENT_MARK:
		read_mark(reader, c, &event->mark);
		event->mark.has_private_message = flags & PACKED_EVENT_PRIVATE_MESSAGE;
		return true;
	case EVENT_COUNTER:
		return read_reading(reader, c, event);
	default:
		return true;
	}
}

bool packed_read_event(struct packed_reader *reader, struct cursor *c)
{
	uint64_t flags = take_uleb(c);
	struct packed_event stored = {
		.position = reader->events.count ? vec_last(&reader->events)->position : 0,
		.replaces_record = flags & PACKED_EVENT_REPLACES_RECORD,
	};
	struct event *event = &stored.event;
	stored.position += take_uleb(c);
	// An event of a kind that we do not know stays EVENT_END, and is passed over.
	event_start(event, packed_value(WORDS_OF_EVENTS, packed_take_string(reader, c), EVENT_END));
	event->machine = take_id(c);
	event->pid = take_id(c);
	event->tid = take_id(c);
	event->cpu = take_id(c);
	event->time = take_uleb(c);
	return read_body(reader, c, flags, event) && vec_push(&reader->events, stored);
}
