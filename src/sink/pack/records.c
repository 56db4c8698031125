// Events as the records that perf would have written for them.
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "sink/pack/writer.h"

#define FIELDS_OF_ALL                                                                   \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | \
	 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD)
#define OPTIONAL_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW)

static const struct perf_attr *source_attr(const struct packed_writer *writer, uint32_t index)
{
	const struct perf_reader *source = writer->input->perf;
	return source && index < source->attrs.count ? &source->attrs.at[index] : NULL;
}

size_t packed_attr_count(const struct packed_writer *writer)
{
	return MAX(writer->input->event_types.count, 1);
}

// The fields that a sample of this attr may need, of those that not all have.
static uint64_t optional_fields(const struct perf_attr *source)
{
	bool has_other_stack = source->sample_type & PERF_SAMPLE_STACK_USER ||
			       source->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
	return (source->sample_type & OPTIONAL_FIELDS) |
	       (has_other_stack ? PERF_SAMPLE_CALLCHAIN : 0);
}

void packed_settle_fields(struct packed_writer *writer)
{
	const struct perf_reader *source = writer->input->perf;
	writer->common_fields = FIELDS_OF_ALL | (source ? 0 : PERF_SAMPLE_CPU);
	for (size_t i = 0; source && i < source->attrs.count; i++) {
		const struct perf_attr *attr = &source->attrs.at[i];
		writer->common_fields |= attr->sample_type & PERF_SAMPLE_CPU;
		if (attr->sample_type & PERF_SAMPLE_READ) // its samples stand for other events too
			writer->common_fields |= optional_fields(attr);
	}
}

// It must not change while an event type's samples are being written.
static uint64_t sample_fields(const struct packed_writer *writer, uint32_t index)
{
	const struct perf_attr *source = source_attr(writer, index);
	return writer->common_fields | (source ? optional_fields(source) : OPTIONAL_FIELDS);
}

// perf refuses a file that has a tracepoint and no description of it.
static bool can_keep_type(const struct packed_writer *writer, const struct perf_attr *source)
{
	return source && (source->type != PERF_TYPE_TRACEPOINT || writer->input->tracing_data.size);
}

void packed_add_attr(const struct packed_writer *writer, uint32_t index, struct text *out)
{
	const struct perf_attr *source = source_attr(writer, index);
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5, // perf refuses one that is longer than its own
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1,
		.sample_type = sample_fields(writer, index),
		.sample_id_all = 1,
	};
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = index == 0;
	if (can_keep_type(writer, source)) {
		attr.type = source->type;
		attr.config = source->config;
		attr.sample_period = source->sample_period;
		attr.freq = attr_flag(source, ATTR_FREQ);
		attr.exclude_user = attr_flag(source, ATTR_EXCLUDE_USER);
		attr.exclude_kernel = attr_flag(source, ATTR_EXCLUDE_KERNEL);
		attr.context_switch = attr_flag(source, ATTR_CONTEXT_SWITCH);
	}
	const struct input *input = writer->input;
	uint8_t modes = index < input->event_types.count ? input->event_types.at[index].modes : 0;
	if (modes) {
		attr.exclude_user = !(modes & SAMPLED_USER);
		attr.exclude_kernel = !(modes & SAMPLED_KERNEL);
	}
	text_add(out, &attr, attr.size);
}

size_t packed_start_record(struct text *out, uint32_t type, uint16_t misc)
{
	size_t start = out->size;
	text_add(out, &(struct perf_event_header){ type, misc }, RECORD_HEADER_SIZE);
	return start;
}

void packed_end_record(struct text *out, size_t start)
{
	uint16_t size = out->size - start;
	if (!out->failure)
		memcpy(out->at + start + offsetof(struct perf_event_header, size), &size,
		       sizeof size);
}

static void add_task(struct text *out, const struct event *event)
{
	add_u32(out, event->pid);
	add_u32(out, event->tid);
}

static void add_cpu(const struct packed_writer *writer, struct text *out, const struct event *event)
{
	if (writer->common_fields & PERF_SAMPLE_CPU) {
		add_u32(out, event->cpu);
		add_u32(out, 0);
	}
}

static uint16_t misc_of_mode(enum cpu_mode mode)
{
	static const uint8_t modes[] = {
		[MODE_USER] = PERF_RECORD_MISC_USER,
		[MODE_KERNEL] = PERF_RECORD_MISC_KERNEL,
		[MODE_GUEST_USER] = PERF_RECORD_MISC_GUEST_USER,
		[MODE_GUEST_KERNEL] = PERF_RECORD_MISC_GUEST_KERNEL,
		[MODE_HYPERVISOR] = PERF_RECORD_MISC_HYPERVISOR,
	};
	return modes[mode];
}

static uint64_t context_of(const struct sample *sample, const struct module *module)
{
	if (sample->mode == MODE_GUEST_USER || sample->mode == MODE_GUEST_KERNEL)
		return module->is_kernel ? CHAIN_GUEST_KERNEL : CHAIN_GUEST_USER;
	return module->is_kernel ? CHAIN_KERNEL : CHAIN_USER;
}

// Leaves off the outermost callers if there is no room for them.
static void add_chain(struct packed_writer *writer, const struct observed_sample *observed,
		      size_t room)
{
	struct text *out = &writer->file.records;
	size_t length_at = out->size;
	uint64_t length = 0, context = 0;
	add_u64(out, length);
	for (size_t i = 0; i < observed->frame_count && (length + 3) * sizeof length <= room; i++) {
		const struct frame *frame = &observed->frames[i];
		if (frame->module == MODULE_ID_MARKER)
			continue;
		uint64_t its = context_of(&observed->event->sample,
					  profile_module(writer->profile, frame->module));
		if (its != context) {
			add_u64(out, context = its);
			length++;
		}
		add_u64(out, frame->address < CHAIN_FIRST_MARKER ? frame->address : 0);
		length++;
	}
	if (!out->failure)
		memcpy(out->at + length_at, &length, sizeof length);
}

size_t packed_add_sample(struct packed_writer *writer, const struct observed_sample *observed,
			 uint64_t stream_id)
{
	const struct event *event = observed->event;
	const struct sample *sample = &event->sample;
	struct text *out = &writer->file.records;
	uint64_t fields = sample_fields(writer, sample->event_type);
	size_t start = packed_start_record(out, PERF_RECORD_SAMPLE, misc_of_mode(sample->mode));
	add_u64(out, sample->event_type + 1);
	add_u64(out, sample->flags & SAMPLE_HAS_IP ? sample->ip : observed->frames[0].address);
	add_task(out, event);
	add_u64(out, event->time);
	if (fields & PERF_SAMPLE_ADDR)
		add_u64(out, sample->flags & SAMPLE_HAS_DATA_ADDRESS ? sample->data_address : 0);
	add_u64(out, stream_id);
	add_cpu(writer, out, event);
	size_t weight_at = out->size;
	add_u64(out, sample->weight);

	size_t room = LARGEST_RECORD - (out->size - start) - 2 * sizeof(uint64_t);
	size_t raw_size = fields & PERF_SAMPLE_RAW ? MIN(sample->raw.size, room) : 0;
	size_t raw_room = align_up(sizeof(uint32_t) + raw_size, 8);
	writer->opaque_samples += raw_size < sample->raw.size;
	if (fields & PERF_SAMPLE_CALLCHAIN)
		add_chain(writer, observed, room - raw_size);
	if (fields & PERF_SAMPLE_RAW) {
		add_u32(out, raw_room - sizeof(uint32_t));
		if (raw_size)
			text_add(out, sample->raw.at, raw_size);
		text_add_repeated(out, 0, raw_room - sizeof(uint32_t) - raw_size);
	}
	packed_end_record(out, start);
	writer->record_count++;
	return weight_at;
}

// Adds `string` and then `suffix`, with a NUL and padding. False if it had to be cut.
static bool add_padded(struct text *out, const char *string, const char *suffix)
{
	size_t length = strnlen(string, LONGEST_PATH);
	size_t suffix_length = strnlen(suffix, LONGEST_PATH - length);
	text_add(out, string, length);
	text_add(out, suffix, suffix_length);
	text_add_repeated(out, 0, 8 - (length + suffix_length) % 8);
	return !string[length];
}

// These start a record and add its body. They return whether it says all that the event does.

static bool add_user_map(struct text *out, const struct event *event)
{
	const struct map *map = &event->map;
	struct file_identity identity =
		map->identity ? *map->identity : (struct file_identity){ 0 };
	uint8_t id_size = MIN(identity.build_id.size, LONGEST_BUILD_ID);
	packed_start_record(
		out, PERF_RECORD_MMAP2,
		misc_of_mode(event->machine == MACHINE_HOST ? MODE_USER : MODE_GUEST_USER) |
			(id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0) |
			(map->is_data ? PERF_RECORD_MISC_MMAP_DATA : 0));
	add_task(out, event);
	add_u64(out, map->start);
	add_u64(out, map->size);
	add_u64(out, map->offset);
	if (id_size) {
		text_add(out, (uint8_t[4]){ id_size }, 4);
		text_add(out, identity.build_id.bytes, LONGEST_BUILD_ID);
	} else {
		add_u32(out, major(identity.device));
		add_u32(out, minor(identity.device));
		add_u64(out, identity.inode);
		add_u64(out, identity.generation);
	}
	add_u32(out, map->is_data ? PROT_READ : PROT_READ | PROT_EXEC);
	add_u32(out, MAP_PRIVATE);
	return add_padded(out, map->path, "") && id_size == identity.build_id.size &&
	       !map->is_fallback && map->anchor == ANCHOR_NONE;
}

// The image's name is followed by a symbol, whose address stands in place of the offset.
static void add_kernel_map(struct text *out, const struct event *event)
{
	const struct map *map = &event->map;
	packed_start_record(
		out, PERF_RECORD_MMAP,
		misc_of_mode(event->machine == MACHINE_HOST ? MODE_KERNEL : MODE_GUEST_KERNEL));
	add_u32(out, event->machine);
	add_u32(out, 0);
	add_u64(out, map->start);
	add_u64(out, map->size);
	add_u64(out, map->reference ? map->start - map->offset : 0);
	add_padded(out, map->path, map->reference ? map->reference : "");
}

static void add_kernel_symbol(struct text *out, const struct event *event)
{
	packed_start_record(out, PERF_RECORD_KSYMBOL, 0);
	add_u64(out, event->map.start);
	add_u32(out, MIN(event->map.size, UINT32_MAX));
	add_u16(out, PERF_RECORD_KSYMBOL_TYPE_BPF);
	add_u16(out, event->kind == EVENT_UNMAP ? PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER : 0);
	add_padded(out, event->map.path ? event->map.path : "", "");
}

static bool add_map(struct text *out, const struct event *event)
{
	if (event->map.kind == MAP_KERNEL_SYMBOL)
		add_kernel_symbol(out, event);
	else if (event->kind == EVENT_MAP && event->map.kind != MAP_USER)
		add_kernel_map(out, event);
	else if (event->kind == EVENT_MAP)
		return add_user_map(out, event);
	return false;
}

static bool add_name(struct text *out, const struct event *event)
{
	packed_start_record(out, PERF_RECORD_COMM,
			    event->kind == EVENT_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
	add_u32(out, event->pid);
	add_u32(out, event->name.scope == NAME_PROCESS ? event->pid : event->tid);
	return add_padded(out, event->name.name, "") && event->name.scope == NAME_COMM;
}

static bool add_fork_or_exit(struct text *out, const struct event *event)
{
	bool is_fork = event->kind == EVENT_FORK;
	packed_start_record(out, is_fork ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
			    is_fork && event->fork.was_running ? PERF_RECORD_MISC_FORK_EXEC : 0);
	add_u32(out, event->pid);
	add_u32(out, is_fork ? event->fork.parent_pid : event->pid);
	add_u32(out, event->tid);
	add_u32(out, is_fork ? event->fork.parent_tid : event->tid);
	add_u64(out, event->time);
	return is_fork || !event->exit.whole_process;
}

static bool add_switch(struct text *out, const struct event *event)
{
	bool names_other =
		event->context_switch.other_pid != -1 || event->context_switch.other_tid != -1;
	packed_start_record(out, names_other ? PERF_RECORD_SWITCH_CPU_WIDE : PERF_RECORD_SWITCH,
			    (event->context_switch.out ? PERF_RECORD_MISC_SWITCH_OUT : 0) |
				    (event->context_switch.preempted
					     ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT
					     : 0));
	if (names_other) {
		add_u32(out, event->context_switch.other_pid);
		add_u32(out, event->context_switch.other_tid);
	}
	return true;
}

static bool add_body(struct text *out, const struct event *event)
{
	switch (event->kind) {
	case EVENT_MAP:
	case EVENT_UNMAP:
		return add_map(out, event);
	case EVENT_EXEC:
	case EVENT_NAME:
		return add_name(out, event);
	case EVENT_FORK:
	case EVENT_EXIT:
		return add_fork_or_exit(out, event);
	case EVENT_SWITCH:
		return add_switch(out, event);
	case EVENT_LOSS:
		packed_start_record(out, PERF_RECORD_LOST, 0);
		add_u64(out, 1); // the id
		add_u64(out, event->lost);
		return true;
	default:
		return false;
	}
}

static void end_with_trailer(struct packed_writer *writer, const struct event *event, size_t start)
{
	struct text *out = &writer->file.records;
	add_task(out, event);
	add_u64(out, event->time);
	add_u64(out, 0); // the stream id
	add_cpu(writer, out, event);
	add_u64(out, 1); // the id of the first attr
	packed_end_record(out, start);
	writer->record_count++;
}

// perf has no record for it, and shows nothing for this one.
void packed_add_call_list(struct packed_writer *writer, size_t room)
{
	const struct packed_calls *calls = &writer->calls;
	struct event last = { .pid = calls->pid, calls->tid, -1, calls->time };
	struct text *out = &writer->file.records;
	size_t start = packed_start_record(out, PERF_RECORD_READ, 0);
	add_task(out, &last);
	add_u32(out, calls->sites.count);
	add_u32(out, calls->list.size);
	text_add(out, calls->list.at, calls->list.size);
	out->failure = calls->list.failure ? calls->list.failure : out->failure;
	text_add_repeated(out, 0, align_up(room, 8) - calls->list.size);
	end_with_trailer(writer, &last, start);
}

enum record_fit packed_add_record(struct packed_writer *writer, const struct event *event)
{
	struct text *out = &writer->file.records;
	size_t start = out->size;
	bool is_exact = add_body(out, event) && event->machine == MACHINE_HOST;
	if (out->size == start)
		return FITS_NO_RECORD;
	end_with_trailer(writer, event, start);
	return is_exact ? FITS_EXACTLY : FITS_ROUGHLY;
}
