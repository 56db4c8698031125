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

// The registers are in the order of perf's numbers. A walk seldom needs any others.
static bool decode_dump(struct heap_sampler *heap, const struct heap_record *record,
			struct arena *arena, struct sample *sample)
{
	const struct input *input = &heap->sampler.recorder->input;
	const struct heap_dump *dump = (const struct heap_dump *)record->payload;
	if (payload_size(record) < sizeof *dump)
		return false;
	const uint64_t registers[] = { dump->caller.fp, dump->caller.sp, dump->caller.ip };
	heap->dumps++;
	heap->code_version = dump->code_version;
	sample->ip = dump->caller.ip;
	sample->stack = (struct bytes){ dump->stack, payload_size(record) - sizeof *dump };
	if (sample->stack.size >= input->event_types.at[HEAP_TYPE_ALLOCATED].stack_dump_size)
		sample->flags |= SAMPLE_STACK_FULL;
	sample->register_mask = input->origin.arch == ARCH_X86_64
					? 1 << 6 | 1 << 7 | 1 << 8
					: UINT64_C(1) << 29 | UINT64_C(1) << 31 | UINT64_C(1) << 32;
	return (sample->registers = (const void *)arena_copy(arena, registers, sizeof registers));
}

static bool decode_chain(const struct heap_record *record, struct sample *sample)
{
	sample->chain = (const unaligned_u64 *)record->payload;
	sample->chain_length = payload_size(record) / sizeof *sample->chain;
	sample->ip = sample->chain_length ? sample->chain[0] : 0;
	return sample->chain_length;
}

static bool decode_allocation(struct heap_sampler *heap, const struct heap_record *record,
			      struct arena *arena, struct sample *sample)
{
	struct sample_detail *detail = NULL;
	if (record->count > 1) {
		if (!(detail = ARENA_NEW(arena, struct sample_detail)))
			return false;
		detail->count = record->count;
	}
	// GCC would clear a compound literal with a slow string instruction.
	static const struct sample usual = { HEAP_TYPE_ALLOCATED, MODE_USER,
					     SAMPLE_HAS_IP | SAMPLE_WANTS_UNWINDING };
	memcpy(sample, &usual, sizeof usual);
	sample->weight = record->weight;
	sample->data_address = record->address;
	sample->detail = detail;
	return record->kind == HEAP_RECORD_WALKED ? decode_chain(record, sample)
						  : decode_dump(heap, record, arena, sample);
}

bool heap_decode(struct heap_sampler *heap, const struct heap_record *record, struct arena *arena,
		 struct event *event)
{
	event_start(event, EVENT_SAMPLE);
	event->pid = record->pid;
	event->tid = record->tid;
	event->time = record->time;
	switch (record->kind) {
	case HEAP_RECORD_DUMPED:
	case HEAP_RECORD_WALKED:
		return decode_allocation(heap, record, arena, &event->sample);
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
			heap->sampler.recorder,
			"'%s' has an allocator built in, whose calls cannot be seen; "
			"record with -e page-faults to see where it grows",
			text_of(record));
		return false;
	default:
		return false;
	}
}
