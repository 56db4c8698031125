// The kernel's records other than samples and maps.
#include "source/perf/reader.h"

enum cpu_mode perf_cpu_mode(uint16_t misc)
{
	static const uint8_t modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
		[PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
		[PERF_RECORD_MISC_USER] = MODE_USER,
		[PERF_RECORD_MISC_HYPERVISOR] = MODE_HYPERVISOR,
		[PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
		[PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER,
	};
	return modes[misc & PERF_RECORD_MISC_CPUMODE_MASK];
}

static void take_task(struct cursor *c, struct event *event)
{
	event->pid = (int32_t)take_u32(c);
	event->tid = (int32_t)take_u32(c);
}

// Reads the trailer that says who, when and where, and takes it off the body.
static void take_trailer(const struct perf_reader *reader, const struct perf_attr *attr,
			 struct cursor *body, struct event *event)
{
	if (!attr || !attr->trailer_size || attr->trailer_size > body->left)
		return;
	body->left -= attr->trailer_size;
	struct bytes bytes = { body->at + body->left, attr->trailer_size };
	struct cursor c = cursor_over(bytes, body->swap);
	uint64_t has = attr->sample_type, id = 0;
	if (has & PERF_SAMPLE_TID)
		take_task(&c, event);
	if (has & PERF_SAMPLE_TIME)
		event->time = take_u64(&c);
	if (has & PERF_SAMPLE_ID)
		id = take_u64(&c);
	cursor_skip(&c, has & PERF_SAMPLE_STREAM_ID ? 8 : 0);
	if (has & PERF_SAMPLE_CPU) {
		event->cpu = (int32_t)take_u32(&c);
		cursor_skip(&c, 4);
	}
	if (has & PERF_SAMPLE_IDENTIFIER)
		id = take_u64(&c);
	const struct perf_id *known = perf_find_id(reader, id);
	if (known && known->machine)
		event->machine = known->machine;
	if (event->time == UINT64_MAX)
		event->time = 0;
}

static bool name_event(uint16_t misc, struct cursor *c, struct arena *arena, struct event *event)
{
	event->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_NAME;
	take_task(c, event);
	event->name.name = c->failed ? NULL : arena_copy(arena, c->at, c->left);
	event->name.scope = NAME_COMM;
	return event->name.name;
}

static bool task_event(const struct perf_record *record, struct cursor *c, struct event *event)
{
	event->pid = (int32_t)take_u32(c);
	int32_t parent_pid = (int32_t)take_u32(c);
	event->tid = (int32_t)take_u32(c);
	int32_t parent_tid = (int32_t)take_u32(c);
	if (record->type == PERF_RECORD_EXIT) {
		event->kind = EVENT_EXIT;
		event->exit.whole_process = false;
	} else {
		event->kind = EVENT_FORK;
		event->fork.parent_pid = parent_pid;
		event->fork.parent_tid = parent_tid;
		event->fork.was_running = record->misc & PERF_RECORD_MISC_FORK_EXEC;
	}
	return true;
}

static bool switch_event(const struct perf_record *record, struct cursor *c, struct event *event)
{
	bool names_other = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	event->kind = EVENT_SWITCH;
	event->context_switch.out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	event->context_switch.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	event->context_switch.other_pid = names_other ? (int32_t)take_u32(c) : -1;
	event->context_switch.other_tid = names_other ? (int32_t)take_u32(c) : -1;
	return true;
}

static bool loss_event(struct perf_reader *reader, const struct perf_record *record,
		       struct cursor *c, struct event *event)
{
	uint64_t *sum = &reader->lost_records;
	if (record->type == PERF_RECORD_LOST)
		cursor_skip(c, 8); // id
	else if (record->misc & MISC_LOST_BY_FILTER)
		return false;
	else // The totals that perf appends have no time, unlike what the kernel writes.
		sum = event->time ? &reader->lost_samples : &reader->lost_sample_totals;
	event->kind = EVENT_LOSS;
	event->lost = take_u64(c);
	*sum = saturating_add(*sum, event->lost);
	return sum != &reader->lost_sample_totals;
}

static bool patch_event(struct cursor *c, struct event *event)
{
	event->kind = EVENT_CODE_PATCH;
	event->patch.address = take_u64(c);
	uint16_t size_before = take_u16(c), size_after = take_u16(c);
	event->patch.before = take_bytes(c, size_before);
	event->patch.after = take_bytes(c, size_after);
	return true;
}

static bool body_event(struct perf_reader *reader, const struct perf_record *record,
		       struct cursor *c, struct arena *arena, struct event *event)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return perf_map_event(reader, record, c, arena, event);
	case PERF_RECORD_KSYMBOL:
		return perf_ksymbol_event(c, event);
	case PERF_RECORD_COMM:
		return name_event(record->misc, c, arena, event);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return task_event(record, c, event);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return switch_event(record, c, event);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return loss_event(reader, record, c, event);
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		perf_note_throttle(reader, record->type, c, event);
		return false;
	case PERF_RECORD_ITRACE_START:
		event->kind = EVENT_TRACE_START;
		take_task(c, event);
		return true;
	case PERF_RECORD_AUX:
		event->kind = EVENT_TRACE_LOSS;
		event->trace.position = take_u64(c);
		event->trace.position += take_u64(c); // the size of what was still written
		return take_u64(c) & PERF_AUX_FLAG_TRUNCATED;
	case PERF_RECORD_TEXT_POKE:
		return patch_event(c, event);
	case RECORD_CALLCHAIN_DEFERRED:
		perf_complete_deferred(reader, record, event->tid);
		return false;
	default:
		return false;
	}
}

static void report_short(struct input *input, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
		input_damaged(input, record->file, record->offset,
			      "a record of lost samples is too short to say how many");
	else
		input_skipped(input, record->file, record->offset, 0,
			      "a record of type %u is shorter than its fields and was left out",
			      record->type);
}

bool perf_kernel_record_event(struct perf_reader *reader, const struct perf_record *record,
			      struct arena *arena, struct event *event)
{
	struct cursor body = record->body;
	event_start(event, EVENT_END);
	event->lease = record->lease;
	take_trailer(reader, perf_attr_of(reader, record->type, &body), &body, event);
	bool is_event = body_event(reader, record, &body, arena, event);
	if (unlikely(reader->has_off_cpu) && is_event &&
	    (event->kind == EVENT_FORK || event->kind == EVENT_NAME))
		perf_note_off_cpu_thread(reader, event->pid, event->tid);
	if (body.failed)
		report_short(reader->input, record);
	return is_event && !body.failed;
}
