// Sample records.
#include "source/formats.h"
#include "source/perf/reader.h"

#define BRANCH_ENTRY_SIZE 24
#define USUAL_BRANCH_STACK_DEPTH 32

static inline uint64_t take_if(struct cursor *c, uint64_t present, uint64_t otherwise)
{
	return present ? take_u64(c) : otherwise;
}

// The fields up to the period; returns the id.
static inline uint64_t take_fixed_fields(struct cursor *c, const struct perf_attr *attr,
					 struct event *event)
{
	uint64_t has = attr->sample_type;
	struct sample *sample = &event->sample;
	uint64_t id = take_if(c, has & PERF_SAMPLE_IDENTIFIER, 0);
	sample->ip = take_if(c, has & PERF_SAMPLE_IP, 0);
	if (has & PERF_SAMPLE_TID) {
		event->pid = (int32_t)take_u32(c);
		event->tid = (int32_t)take_u32(c);
	}
	event->time = take_if(c, has & PERF_SAMPLE_TIME, 0);
	sample->data_address = take_if(c, has & PERF_SAMPLE_ADDR, 0);
	id = take_if(c, has & PERF_SAMPLE_ID, id);
	take_if(c, has & PERF_SAMPLE_STREAM_ID, 0);
	if (has & PERF_SAMPLE_CPU) {
		event->cpu = (int32_t)take_u32(c);
		cursor_skip(c, 4);
	}
	sample->weight = take_if(c, has & PERF_SAMPLE_PERIOD, attr->sample_period);
	sample->flags = (has & PERF_SAMPLE_IP ? SAMPLE_HAS_IP : 0) |
			(sample->data_address ? SAMPLE_HAS_DATA_ADDRESS : 0) |
			(has & PERF_SAMPLE_STACK_USER ? SAMPLE_WANTS_UNWINDING : 0);
	return id;
}

static size_t size_of_times(const struct perf_attr *attr)
{
	const uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	return sizeof(uint64_t) * __builtin_popcountll(attr->read_format & times);
}

// The counter values that a sample carries; nothing if they do not say whose they are.
static struct cursor take_values(struct cursor *c, const struct perf_attr *attr)
{
	const uint64_t extras = PERF_FORMAT_ID | READ_FORMAT_LOST;
	size_t value_size =
		sizeof(uint64_t) * (1 + __builtin_popcountll(attr->read_format & extras));
	struct bytes values;
	if (attr->read_format & PERF_FORMAT_GROUP) {
		uint64_t count = take_u64(c);
		cursor_skip(c, size_of_times(attr));
		values = take_array(c, count, value_size);
	} else {
		values = take_bytes(c, value_size + size_of_times(attr));
	}
	return cursor_over(attr->read_format & PERF_FORMAT_ID ? values : (struct bytes){ 0 },
			   c->swap);
}

static struct bytes take_branches(struct cursor *c, const struct perf_attr *attr)
{
	uint64_t count = take_u64(c);
	take_if(c, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, 0);
	struct bytes entries = take_array(c, count, BRANCH_ENTRY_SIZE);
	if (attr->branch_sample_type & BRANCH_SAMPLE_COUNTERS)
		take_array(c, count, sizeof(uint64_t));
	return entries;
}

// In call-stack mode the branch records are the calls that have not returned yet. They replace
// what the kernel's own walk found beyond the user instruction.
static void use_branches_as_chain(const struct perf_reader *reader, struct bytes branches,
				  struct arena *arena, struct sample *sample)
{
	size_t count = branches.size / BRANCH_ENTRY_SIZE, length = 0;
	uint64_t *chain = arena_zeroed(arena, sample->chain_length + count + 3, sizeof *chain);
	if (!chain)
		return;
	for (; length < sample->chain_length && sample->chain[length] != CHAIN_USER; length++)
		chain[length] = sample->chain[length];
	uint64_t user_ip = length + 1 < sample->chain_length ? sample->chain[length + 1] : 0;
	if (sample->mode == MODE_USER)
		user_ip = sample->ip;
	else if (!length)
		chain[length++] = sample->ip;
	chain[length++] = CHAIN_USER;
	for (struct cursor c = cursor_over(branches, reader->swap); c.left; cursor_skip(&c, 8)) {
		uint64_t call = take_u64(&c), callee = take_u64(&c);
		if (chain[length - 1] == CHAIN_USER)
			chain[length++] = user_ip ? user_ip : callee;
		chain[length++] = call;
	}
	size_t depth = reader->branch_stack_depth;
	sample->chain = chain;
	sample->chain_length = length;
	sample->depth_limit = 0;
	sample->flags |= SAMPLE_CALL_SITES;
	sample->flags |= count == (depth ? depth : USUAL_BRANCH_STACK_DEPTH) ? SAMPLE_CHAIN_CUT : 0;
}

// Vector registers and then predicate registers follow, each kind with a count and a width in
// words.
static void skip_simd_registers(struct cursor *c)
{
	uint64_t vectors = take_u64(c), vector_words = take_u64(c);
	uint64_t predicates = take_u64(c), predicate_words = take_u64(c);
	if ((vectors | vector_words | predicates | predicate_words) > UINT16_MAX)
		cursor_fail(c);
	else
		take_array(c, vectors * vector_words + predicates * predicate_words,
			   sizeof(uint64_t));
}

static inline void take_registers(struct cursor *c, const struct perf_attr *attr,
				  struct arena *arena, struct sample *sample)
{
	uint64_t abi = take_u64(c);
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	size_t count = __builtin_popcountll(attr->user_register_mask);
	sample->registers = native_words(take_array(c, count, sizeof(uint64_t)), c->swap, arena);
	sample->register_mask = sample->registers ? attr->user_register_mask : 0;
	sample->flags |= abi & PERF_SAMPLE_REGS_ABI_32 ? SAMPLE_32_BIT : 0;
	if (unlikely(abi & REGS_ABI_SIMD))
		skip_simd_registers(c);
}

static inline void take_stack(struct cursor *c, struct sample *sample)
{
	uint64_t size = take_u64(c);
	if (!size)
		return;
	sample->stack = take_bytes(c, size);
	uint64_t used = take_u64(c); // the rest is stale buffer
	sample->stack.size = MIN(sample->stack.size, used);
	sample->flags |= used >= size ? SAMPLE_STACK_FULL : 0;
}

static void find_guest(const struct perf_reader *reader, uint64_t id, struct event *event)
{
	const struct perf_id *known = perf_find_id(reader, id);
	event->machine =
		known && known->machine ? known->machine : MAX(event->pid, MACHINE_DEFAULT_GUEST);
}

// Nothing that we use comes after the stack dump, so the fields there are not parsed.
bool perf_parse_sample(struct perf_reader *reader, const struct perf_record *record,
		       struct arena *arena, struct event *event, struct cursor *values)
{
	const struct perf_attr *attr = perf_attr_of(reader, PERF_RECORD_SAMPLE, &record->body);
	if (unlikely(!attr)) {
		if (!reader->unknown_ids++)
			reader->first_unknown_id_offset = record->offset;
		reader->unknown_id_bytes += RECORD_HEADER_SIZE + record->body.left;
		return false;
	}
	// Field by field: one wide load would stall on the narrow stores that have just made it.
	struct cursor c = { record->body.at, record->body.left, reader->swap };
	struct sample *sample = &event->sample;
	uint64_t has = attr->sample_type;
	event_start(event, EVENT_SAMPLE);
	event->lease = record->lease;
	sample->event_type = attr - reader->attrs.at;
	sample->resolved = NULL;
	sample->detail = NULL;
	sample->mode = perf_cpu_mode(record->misc);
	sample->depth_limit = attr->max_stack ? attr->max_stack : DEFAULT_MAX_STACK;
	sample->register_mask = sample->chain_length = 0;
	sample->registers = sample->chain = NULL;
	sample->stack = sample->raw = sample->runtime_frames = (struct bytes){ 0 };
	uint64_t id = take_fixed_fields(&c, attr, event);
	*values = has & PERF_SAMPLE_READ ? take_values(&c, attr) : (struct cursor){ 0 };
	if (has & PERF_SAMPLE_CALLCHAIN) {
		struct bytes chain = take_array(&c, take_u64(&c), sizeof(uint64_t));
		sample->chain = native_words(chain, c.swap, arena);
		sample->chain_length = sample->chain ? chain.size / sizeof(uint64_t) : 0;
	}
	if (has & PERF_SAMPLE_RAW)
		sample->raw = take_bytes(&c, take_u32(&c));
	if (has & PERF_SAMPLE_BRANCH_STACK) {
		struct bytes branches = take_branches(&c, attr);
		if (branches.size && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			use_branches_as_chain(reader, branches, arena, sample);
	}
	if (has & PERF_SAMPLE_REGS_USER)
		take_registers(&c, attr, arena, sample);
	if (has & PERF_SAMPLE_STACK_USER)
		take_stack(&c, sample);
	if (unlikely(sample->mode == MODE_GUEST_KERNEL || sample->mode == MODE_GUEST_USER))
		find_guest(reader, id, event);
	// A sample repeats the period that was asked for. A packed file's weights are final.
	if (unlikely(attr->has_short_period) && reader->input->format == &perf_format)
		sample->weight = MAX(sample->weight, SHORTEST_CLOCK_PERIOD);
	if (unlikely(attr->is_off_cpu || event->time >= OFF_CPU_TOTALS_TIME) &&
	    !perf_mend_off_cpu_sample(reader, arena, event))
		cursor_fail(&c);
	if (!attr->nominal_interval)
		perf_note_pace(reader, event);
	if (unlikely(c.failed))
		input_skipped(reader->input, record->file, record->offset,
			      RECORD_HEADER_SIZE + record->body.left,
			      "a sample is shorter than its fields and was left out");
	return !c.failed;
}

// How far a carried counter has moved since its last sample.
static uint64_t change_of(struct perf_reader *reader, struct perf_reading now)
{
	uint64_t hash = hash_mix(hash_u64(now.id), now.tid);
	table_for_each_match(index, &reader->reading_table, hash) {
		struct perf_reading *last = &reader->readings.at[index];
		if (last->id == now.id && last->tid == now.tid) {
			// A counter only falls when a new thread takes an old one's id.
			uint64_t change = now.value - (now.value >= last->value ? last->value : 0);
			*last = now;
			return change;
		}
	}
	return table_push(&reader->reading_table, hash, &reader->readings, now) != NONE ? now.value
											: 0;
}

static inline bool is_deferred(const struct sample *sample)
{
	return sample->chain_length >= 2 &&
	       sample->chain[sample->chain_length - 2] == CHAIN_USER_DEFERRED;
}

bool perf_next_group_event(struct perf_reader *reader, struct arena *arena, struct event *event)
{
	struct cursor *values = &reader->group_values, unused;
	if (!perf_parse_sample(reader, &reader->group_record, arena, event, &unused))
		cursor_fail(values);
	if (values->left && is_deferred(&event->sample)) { // the counters' changes cannot wait
		event->sample.chain_length -= 2;
		event->sample.flags |= SAMPLE_USER_PART_LOST;
	}
	while (values->left) {
		const struct perf_attr *leader = &reader->attrs.at[event->sample.event_type];
		struct perf_reading now = { .value = take_u64(values) };
		cursor_skip(values,
			    leader->read_format & PERF_FORMAT_GROUP ? 0 : size_of_times(leader));
		now.id = take_u64(values);
		now.tid = attr_flag(leader, ATTR_INHERIT) ? event->tid : -1;
		take_if(values, leader->read_format & READ_FORMAT_LOST, 0);
		const struct perf_id *member = perf_find_id(reader, now.id);
		event->sample.weight = member ? change_of(reader, now) : 0;
		if (event->sample.weight) {
			event->sample.event_type = member->attr;
			return true;
		}
	}
	return false;
}

bool perf_sample_event(struct perf_reader *reader, const struct perf_record *record,
		       struct arena *arena, struct event *event)
{
	struct cursor values;
	if (!perf_parse_sample(reader, record, arena, event, &values))
		return false;
	const struct sample *sample = &event->sample;
	event_type_add(&reader->input->event_types.at[sample->event_type], 1, sample->weight);
	reader->has_started = true;
	if (unlikely(values.left)) {
		reader->group_record = *record;
		reader->group_values = values;
		return false;
	}
	return likely(!is_deferred(sample)) || !perf_defer_sample(reader, record, event);
}
