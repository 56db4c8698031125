// Event descriptions, and finding the one that a record belongs to.
#include <inttypes.h>

#include "base/limits.h"
#include "model/event_name.h"
#include "source/perf/reader.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

// The flags are C bit-fields, which a big-endian compiler fills from the top.
static uint64_t take_flag_bits(struct cursor *c)
{
	uint64_t bits = take_u64(c), reversed = 0;
	if (c->swap == HOST_IS_BIG_ENDIAN)
		return bits;
	for (unsigned i = 0; i < 64; i++)
		reversed |= (bits >> i & 1) << (63 - i);
	return reversed;
}

// A short attr runs the cursor out, which leaves the later fields 0, as they should be.
static struct perf_attr parse_attr(struct cursor c)
{
	struct perf_attr attr = { .type = take_u32(&c) };
	cursor_skip(&c, 4); // size
	attr.config = take_u64(&c);
	attr.sample_period = take_u64(&c);
	attr.sample_type = take_u64(&c);
	attr.read_format = take_u64(&c);
	attr.flags = take_flag_bits(&c);
	cursor_skip(&c, 24); // wakeup, breakpoint type, config1, config2
	attr.branch_sample_type = take_u64(&c);
	attr.user_register_mask = take_u64(&c);
	attr.stack_dump_size = take_u32(&c);
	attr.clock = take_u32(&c);
	cursor_skip(&c, 12); // interrupt registers, AUX watermark
	attr.max_stack = take_u16(&c);
	return attr;
}

static int8_t size_of_fields(const struct perf_attr *attr, uint64_t fields)
{
	return (int8_t)(8 * __builtin_popcountll(attr->sample_type & fields));
}

static void locate_time_and_id(struct perf_attr *attr)
{
	const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	attr->sample_time_at = attr->sample_id_at = attr->trailer_time_at = attr->trailer_id_at =
		-1;
	if (attr->sample_type & PERF_SAMPLE_TIME) {
		attr->sample_time_at = size_of_fields(attr, before_time);
		attr->trailer_time_at = size_of_fields(attr, TRAILER_FIELDS & ~PERF_SAMPLE_TID);
	}
	if (attr->sample_type & PERF_SAMPLE_IDENTIFIER) {
		attr->sample_id_at = 0;
		attr->trailer_id_at = 8;
	} else if (attr->sample_type & PERF_SAMPLE_ID) {
		attr->sample_id_at =
			size_of_fields(attr, before_time | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
		attr->trailer_id_at = size_of_fields(attr, from_id);
	}
	if (attr_flag(attr, ATTR_SAMPLE_ID_ALL))
		attr->trailer_size = size_of_fields(attr, TRAILER_FIELDS);
	else
		attr->trailer_time_at = attr->trailer_id_at = -1;
}

static bool is_clock(const struct perf_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static void settle_interval(struct perf_attr *attr)
{
	if (!attr->sample_period)
		return;
	if (attr_flag(attr, ATTR_FREQ))
		attr->nominal_interval = NS_PER_SECOND / attr->sample_period;
	else if (is_clock(attr))
		attr->nominal_interval = attr->sample_period;
	attr->has_short_period = is_clock(attr) && attr->nominal_interval < SHORTEST_CLOCK_PERIOD;
	if (attr->has_short_period)
		attr->nominal_interval = SHORTEST_CLOCK_PERIOD;
}

static struct event_type event_type_for(struct input *input, const struct perf_attr *attr)
{
	bool is_software = attr->type == PERF_TYPE_SOFTWARE;
	return (struct event_type){
		.name = perf_default_name(input, attr),
		.unit = is_clock(attr) ? UNIT_NANOSECONDS : UNIT_COUNT,
		.raw_kind = attr->type == PERF_TYPE_TRACEPOINT ? RAW_TRACEPOINT : RAW_OPAQUE,
		.tracepoint = attr->config,
		.stack_dump_size =
			attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->stack_dump_size : 0,
		.has_stacks = attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER),
		.counts_switches = is_software && attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES,
		.has_switch_records = attr_flag(attr, ATTR_CONTEXT_SWITCH),
		.modes = (attr_flag(attr, ATTR_EXCLUDE_USER) ? 0 : SAMPLED_USER) |
			 (attr_flag(attr, ATTR_EXCLUDE_KERNEL) ? 0 : SAMPLED_KERNEL),
	};
}

struct perf_id *perf_find_id(const struct perf_reader *reader, uint64_t id)
{
	table_for_each_match(index, &reader->id_table, hash_u64(id))
		if (reader->ids.at[index].id == id)
			return &reader->ids.at[index];
	return NULL;
}

bool perf_add_id(struct perf_reader *reader, uint64_t id, uint32_t attr)
{
	return perf_find_id(reader, id) ||
	       table_push(&reader->id_table, hash_u64(id), &reader->ids,
			  (struct perf_id){ .id = id, .attr = attr }) != NONE;
}

// A recording that was never finished does not name its CPU, but perf asks for all of its
// registers.
static enum arch arch_with_registers(uint64_t mask)
{
	switch (mask & UINT64_C(0x1ffffffff)) {
	case 0xff0fff:
		return ARCH_X86_64;
	case 0x1ffffffff:
		return ARCH_AARCH64;
	case 0xffffffff:
		return ARCH_RISCV64;
	default:
		return ARCH_UNKNOWN;
	}
}

const char *perf_add_attr(struct perf_reader *reader, struct cursor bytes, struct cursor ids)
{
	struct input *input = reader->input;
	if (bytes.left < PERF_ATTR_SIZE_VER0)
		return "an event description is too short";
	if (reader->attrs.count == LIMIT_EVENT_TYPES)
		return "the recording describes too many events";
	struct perf_attr attr = parse_attr(bytes);
	locate_time_and_id(&attr);
	settle_interval(&attr);
	// perf's own event for maps and names is written backward too, and loses no samples.
	if (attr_flag(&attr, ATTR_WRITE_BACKWARD) &&
	    !(attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_DUMMY))
		input_add_blind_spot(input,
				     "it was recorded with --overwrite, which keeps only the "
				     "last samples of each buffer");
	if (input->origin.arch == ARCH_UNKNOWN && !reader->has_started)
		input->origin.arch = arch_with_registers(attr.user_register_mask);
	if (!reader->attrs.count)
		input->origin.has_own_clock =
			!attr_flag(&attr, ATTR_USE_CLOCKID) || attr.clock != LINUX_CLOCK_MONOTONIC;
	if (!vec_reserve(&reader->attrs, 1) ||
	    !vec_push(&input->event_types, event_type_for(input, &attr)))
		return "out of memory";
	reader->attrs.at[reader->attrs.count++] = attr;
	while (ids.left >= sizeof(uint64_t))
		if (!perf_add_id(reader, take_u64(&ids), reader->attrs.count - 1))
			return "out of memory";
	return NULL;
}

void perf_name_attr(struct perf_reader *reader, uint32_t attr, struct bytes name)
{
	const char *kept = input_keep_string(reader->input, name);
	if (attr >= reader->attrs.count || !*kept)
		return;
	struct event_type *event_type = &reader->input->event_types.at[attr];
	event_type->name = kept;
	event_type->counts_switches |= same_string(kept, "sched:sched_switch");
	reader->attrs.at[attr].is_named = true;
	if (starts_with(kept, PERF_OFF_CPU_EVENT))
		perf_note_off_cpu_attr(reader, attr);
}

const struct perf_attr *perf_attr_by_id(const struct perf_reader *reader, uint32_t type,
					const struct cursor *body)
{
	const struct perf_attr *first = reader->attrs.at;
	if (!reader->attrs.count)
		return NULL;
	bool is_sample = type == PERF_RECORD_SAMPLE;
	uint64_t id = perf_word_at(body, is_sample,
				   is_sample ? first->sample_id_at : first->trailer_id_at);
	const struct perf_id *known = id ? perf_find_id(reader, id) : NULL;
	if (known)
		return &reader->attrs.at[known->attr];
	// What perf made up itself has the id 0, or a trailer that means nothing.
	return id && is_sample ? NULL : first;
}

void perf_warn_of_unknown_ids(struct perf_reader *reader)
{
	if (reader->unknown_ids)
		input_skipped(reader->input, reader->input->name, reader->first_unknown_id_offset,
			      reader->unknown_id_bytes,
			      "%" PRIu64 " samples belong to no known event and were left out",
			      reader->unknown_ids);
	reader->unknown_ids = reader->unknown_id_bytes = 0;
}
