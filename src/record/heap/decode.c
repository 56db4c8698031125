// The records of the ring as events.
#include <inttypes.h>
#include <sys/sysmacros.h>

#include "record/heap/sampler.h"

static size_t payload_size(const struct heap_record *record)
{
	return record->size - sizeof *record;
}

static const char *text_of(const struct heap_record *record)
{
	return memchr(record->payload, '\0', payload_size(record)) ? record->payload : "";
}

// START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH
bool heap_parse_map(const struct heap_record *record, struct map *map,
		    struct file_identity *identity)
{
	const char *line = text_of(record);
	uint64_t end;
	unsigned major, minor;
	int path_at = 0;
	*identity = (struct file_identity){ 0 };
	*map = (struct map){ MAP_USER, .identity = identity };
	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n",
		   &map->start, &end, &map->offset, &major, &minor, &identity->inode,
		   &path_at) != 6 ||
	    end <= map->start)
		return false;
	identity->device = makedev(major, minor);
	map->size = end - map->start;
	map->path = line + path_at;
	if (!*map->path || starts_with(map->path, "[anon"))
		map->path = "//anon";
	return true;
}

// These are in the order of perf's numbers. A walk seldom needs any others.
static bool set_registers(struct sample *sample, const struct heap_caller *caller,
			  struct arena *arena)
{
	const uint64_t registers[] = { caller->fp, caller->sp, caller->ip };
	sample->register_mask = arch_of_host() == ARCH_X86_64
					? 1 << 6 | 1 << 7 | 1 << 8
					: UINT64_C(1) << 29 | UINT64_C(1) << 31 | UINT64_C(1) << 32;
	return (sample->registers = (const void *)arena_copy(arena, registers, sizeof registers));
}

static bool decode_allocation(const struct input *input, const struct heap_record *record,
			      struct arena *arena, struct sample *sample)
{
	bool is_full =
		payload_size(record) >= input->event_types.at[HEAP_TYPE_ALLOCATED].stack_dump_size;
	struct sample_detail *detail = NULL;
	if (record->count > 1) {
		if (!(detail = ARENA_NEW(arena, struct sample_detail)))
			return false;
		detail->count = record->count;
	}
	*sample = (struct sample){
		.event_type = HEAP_TYPE_ALLOCATED,
		.mode = MODE_USER,
		.flags = SAMPLE_HAS_IP | SAMPLE_WANTS_UNWINDING | (is_full ? SAMPLE_STACK_FULL : 0),
		.ip = record->caller.ip,
		.weight = record->weight,
		.data_address = record->address,
		.stack = { (const uint8_t *)record->payload, payload_size(record) },
		.detail = detail,
	};
	return set_registers(sample, &record->caller, arena);
}

bool heap_decode(struct recorder *recorder, const struct heap_record *record, struct arena *arena,
		 struct event *event)
{
	event_start(event, EVENT_SAMPLE);
	event->pid = record->pid;
	event->tid = record->tid;
	event->time = record->time;
	switch (record->kind) {
	case HEAP_RECORD_ALLOCATION:
		return decode_allocation(&recorder->input, record, arena, &event->sample);
	case HEAP_RECORD_FREE:
		event->kind = EVENT_FREE;
		event->freed = record->address;
		return true;
	case HEAP_RECORD_EXEC:
	case HEAP_RECORD_NAME:
		event->kind = record->kind == HEAP_RECORD_EXEC ? EVENT_EXEC : EVENT_NAME;
		event->name.name = text_of(record);
		event->name.scope = NAME_COMM;
		return true;
	case HEAP_RECORD_FORK:
		event->kind = EVENT_FORK;
		event->tid = event->pid;
		event->fork.parent_pid = event->fork.parent_tid = (int32_t)record->address;
		event->fork.was_running = false;
		return true;
	case HEAP_RECORD_MAP: {
		struct file_identity *identity = ARENA_NEW(arena, struct file_identity);
		event->kind = EVENT_MAP;
		return identity && heap_parse_map(record, &event->map, identity);
	}
	case HEAP_RECORD_EXIT:
		event->kind = EVENT_EXIT;
		event->exit.whole_process = true;
		return true;
	case HEAP_RECORD_LIVE:
		event->kind = EVENT_COUNTER;
		event->counter.index = 0;
		event->counter.value = (double)record->weight;
		return true;
	case HEAP_RECORD_OWN_MALLOC:
		recorder_add_blind_spot(
			recorder,
			"'%s' has an allocator built in, whose calls cannot be seen; "
			"record with -e page-faults to see where it grows",
			text_of(record));
		return false;
	default:
		return false;
	}
}
