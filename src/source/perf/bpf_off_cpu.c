// The samples of `perf record --off-cpu`, whose weights are nanoseconds off the CPU.
//
// A BPF program adds up the waits of each stack, and perf writes the totals when it ends.
// Since 6.16 a long wait is a sample of its own, which another thread writes, so both kinds keep
// their thread, weight and chain in the raw field.
#include "source/perf/reader.h"

#define BPF_STACK_DEPTH 32

static bool is_bpf_output(const struct perf_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;
}

void perf_note_off_cpu_attr(struct perf_reader *reader, uint32_t index)
{
	struct event_type *event_type = &reader->input->event_types.at[index];
	if (!is_bpf_output(&reader->attrs.at[index]))
		return;
	reader->attrs.at[index].is_off_cpu = reader->has_off_cpu = true;
	event_type->unit = UNIT_NANOSECONDS;
	event_type->has_stacks = true;
	event_type->stack_dump_size = 0;
}

static uint64_t thread_key(int32_t pid, int32_t tid)
{
	return (uint64_t)pid << 32 | (uint32_t)tid;
}

static bool is_known_thread(const struct perf_reader *reader, int32_t pid, int32_t tid)
{
	uint64_t key = thread_key(pid, tid);
	table_for_each_match(index, &reader->thread_table, hash_u64(key))
		if (reader->threads.at[index] == key)
			return true;
	return false;
}

void perf_note_off_cpu_thread(struct perf_reader *reader, int32_t pid, int32_t tid)
{
	uint64_t key = thread_key(pid, tid);
	if (pid != tid && !is_known_thread(reader, pid, tid))
		(void)table_push(&reader->thread_table, hash_u64(key), &reader->threads, key);
}

// Some versions of the BPF program have the two ids the other way round, and nothing says which.
static void take_thread(const struct perf_reader *reader, struct cursor *c, struct event *event)
{
	uint64_t both = take_u64(c);
	int32_t low = (int32_t)both, high = (int32_t)(both >> 32);
	bool is_reversed =
		is_known_thread(reader, high, low) && !is_known_thread(reader, low, high);
	event->pid = is_reversed ? high : low;
	event->tid = is_reversed ? low : high;
}

static bool read_raw(const struct perf_reader *reader, struct arena *arena, struct event *event)
{
	struct sample *sample = &event->sample;
	struct cursor c = cursor_over(sample->raw, reader->swap);
	take_thread(reader, &c, event);
	uint64_t weight = take_u64(&c);
	struct bytes chain = take_array(&c, take_u64(&c), sizeof(uint64_t));
	*sample = (struct sample){ .event_type = sample->event_type,
				   .mode = MODE_USER,
				   .weight = weight,
				   .chain = native_words(chain, c.swap, arena) };
	sample->chain_length = sample->chain ? chain.size / sizeof(uint64_t) : 0;
	if (sample->chain_length > 1) { // The first entry is the marker of user space.
		sample->ip = sample->chain[1];
		sample->flags = SAMPLE_HAS_IP;
	}
	return !c.failed;
}

bool perf_mend_off_cpu_sample(struct perf_reader *reader, struct arena *arena, struct event *event)
{
	static const struct sample_detail wait = { .is_wait = true };
	struct sample *sample = &event->sample;
	const struct perf_attr *attr = &reader->attrs.at[sample->event_type];
	if (event->time >= OFF_CPU_TOTALS_TIME) {
		// A total belongs to no moment and no CPU. It also tells an event that has no name.
		perf_note_off_cpu_attr(reader, sample->event_type);
		event->time = 0;
		event->cpu = attr->is_off_cpu ? -1 : event->cpu;
	}
	// A packed sample has its stack already, and a raw field of four bytes is only padding.
	if (!attr->is_off_cpu || reader->input->origin.has_resolved_stacks)
		return true;
	bool is_whole = sample->raw.size <= sizeof(uint32_t) || read_raw(reader, arena, event);
	sample->depth_limit = BPF_STACK_DEPTH;
	sample->detail = &wait;
	return is_whole;
}
