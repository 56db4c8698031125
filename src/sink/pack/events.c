// The entries of events that no record of perf's can say exactly.
#include "sink/pack/fields.h"

// Gives the counter an entry if it has none, and returns its number in the file.
static uint32_t add_counter(struct packed_writer *writer, uint32_t index)
{
	struct packed_section *section = &writer->section;
	while (section->counter_numbers.count <= index)
		if (!vec_push(&section->counter_numbers, 0))
			return 0;
	if (!section->counter_numbers.at[index]) {
		const struct counter *counter = &writer->input->counters.at[index];
		put_string(writer, counter->category);
		put_string(writer, counter->name);
		put_string(writer, counter->description);
		end_entry(writer, ENTRY_COUNTER);
		section->counter_numbers.at[index] = ++section->counters;
	}
	return section->counter_numbers.at[index] - 1;
}

void packed_add_counters(struct packed_writer *writer)
{
	if (writer->selection.is_active)
		return;
	for (size_t i = writer->section.counters; i < writer->input->counters.count; i++)
		add_counter(writer, i);
}

static uint64_t flags_of(const struct event *event)
{
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		return (event->map.is_data ? PACKED_EVENT_DATA_MAP : 0) |
		       (event->map.is_fallback ? PACKED_EVENT_FALLBACK_MAP : 0);
	case EVENT_FORK:
		return event->fork.was_running ? PACKED_EVENT_WAS_RUNNING : 0;
	case EVENT_EXIT:
		return event->exit.whole_process ? PACKED_EVENT_WHOLE_PROCESS : 0;
	case EVENT_SWITCH:
		return (event->context_switch.out ? PACKED_EVENT_SWITCH_OUT : 0) |
		       (event->context_switch.preempted ? PACKED_EVENT_PREEMPTED : 0);
	case EVENT_MARK:
		return event->mark.has_private_message ? PACKED_EVENT_PRIVATE_MESSAGE : 0;
	default:
		return 0;
	}
}

static void put_map(struct packed_writer *writer, const struct map *map)
{
	put_string(writer, packed_word(WORDS_OF_MAPS, map->kind));
	put_number(writer, map->start);
	put_number(writer, map->size);
	put_number(writer, map->offset);
	put_string(writer, map->path);
	put_string(writer, map->reference);
	put_build_id(writer, map->identity ? &map->identity->build_id : &(struct build_id){ 0 });
	put_string(writer, packed_word(WORDS_OF_ANCHORS, map->anchor));
	put_number(writer, map->page_shift);
}

static void put_body(struct packed_writer *writer, const struct event *event)
{
	uint64_t bits;
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		put_map(writer, &event->map);
		break;
	case EVENT_FORK:
		put_signed(writer, event->fork.parent_pid);
		put_signed(writer, event->fork.parent_tid);
		break;
	case EVENT_EXEC:
	case EVENT_NAME:
		put_string(writer, event->name.name);
		put_string(writer, packed_word(WORDS_OF_SCOPES, event->name.scope));
		break;
	case EVENT_SWITCH:
		put_signed(writer, event->context_switch.other_pid);
		put_signed(writer, event->context_switch.other_tid);
		break;
	case EVENT_FREE:
		put_number(writer, event->freed);
		break;
	case EVENT_LOSS:
		put_number(writer, event->lost);
		break;
	case EVENT_MARK:
		put_string(writer, event->mark.group);
		put_string(writer, event->mark.name);
		put_string(writer, event->mark.message);
		put_number(writer, event->mark.duration);
		break;
	case EVENT_COUNTER:
		memcpy(&bits, &event->counter.value, sizeof bits);
		put_number(writer, add_counter(writer, event->counter.index));
		put_number(writer, bits);
		break;
	default:
		break;
	}
}

void packed_add_event(struct packed_writer *writer, const struct event *event, uint64_t position,
		      bool replaces_record)
{
	packed_add_counters(writer);
	if (event->kind == EVENT_COUNTER) // Its entry cannot be made in the middle of this one.
		add_counter(writer, event->counter.index);
	put_number(writer, flags_of(event) | (replaces_record ? PACKED_EVENT_REPLACES_RECORD : 0));
	put_number(writer, position - writer->section.last_event_position);
	writer->section.last_event_position = position;
	put_string(writer, packed_word(WORDS_OF_EVENTS, event->kind));
	put_signed(writer, event->machine);
	put_signed(writer, event->pid);
	put_signed(writer, event->tid);
	put_signed(writer, event->cpu);
	put_number(writer, event->time);
	put_body(writer, event);
	end_entry(writer, ENTRY_EVENT);
}
