// The frames that have a stack.
#include "source/sysprof/reader.h"

#define PERF_DEPTH_LIMIT 127
#define LIVE_UNWINDER_LIMIT 256
// A program's own collector has room for 128 entries, and Sysprof's preloaded libraries spend two
// of them on their own frames. A capture writer that takes the stack of an allocation has room
// for 64. A stack of one of these lengths counts as cut only if its process has no longer one.
#define COLLECTOR_LIMIT 128
#define PRELOAD_LIMIT 126
#define WRITER_LIMIT 64

struct parsed_sample {
	enum sysprof_event_type event_type; // SYSPROF_EVENT_TYPES if the frame is no sample
	int32_t tid;
	uint64_t weight;
	struct bytes chain;
	struct sysprof_stack stack;
	uint64_t address; // This is the block that was allocated or freed.
};

// A free is an allocation of no size.
static struct parsed_sample take_allocation(struct cursor *body)
{
	struct parsed_sample parsed = { .address = take_u64(body) };
	int64_t size = (int64_t)take_u64(body);
	parsed.weight = MAX(size, 0);
	parsed.event_type = size > 0 && parsed.address ? EVENT_TYPE_ALLOCATED : SYSPROF_EVENT_TYPES;
	parsed.tid = (int32_t)take_u32(body);
	uint16_t count = take_u16(body);
	cursor_skip(body, 2);
	parsed.chain = take_array(body, count, sizeof(uint64_t));
	return parsed;
}

static inline struct parsed_sample parse(const struct sysprof_reader *reader,
					 struct sysprof_frame *frame)
{
	struct parsed_sample parsed = { .event_type = EVENT_TYPE_SAMPLES, .weight = 1 };
	struct cursor *c = &frame->body;
	if (unlikely(frame->type == SYSPROF_STACK_USER)) {
		parsed.stack = sysprof_take_stack(c);
		parsed.tid = parsed.stack.tid;
	} else if (frame->type == SYSPROF_ALLOCATION) {
		parsed = take_allocation(c);
	} else {
		uint16_t count = take_u16(c);
		bool is_entering = take_u8(c) & (reader->input->origin.big_endian ? 0x80 : 0x01);
		cursor_skip(c, 1);
		parsed.tid = (int32_t)take_u32(c);
		parsed.chain = take_array(c, count, sizeof(uint64_t));
		if (frame->type == SYSPROF_TRACE)
			parsed.event_type = is_entering ? EVENT_TYPE_ENTERED : EVENT_TYPE_LEFT;
	}
	parsed.tid = parsed.tid > 0 ? parsed.tid : frame->pid;
	return parsed;
}

static void note_depth(struct sysprof_reader *reader, int32_t pid,
		       const struct parsed_sample *parsed)
{
	struct cursor c = cursor_over(parsed->chain, reader->swap);
	size_t depth = c.left / sizeof(uint64_t);
	if (depth < WRITER_LIMIT || take_u64(&c) >= CHAIN_FIRST_MARKER)
		return;
	struct sysprof_task *process = sysprof_find_task(reader, pid);
	if (process)
		process->deepest[parsed->event_type] =
			MAX(process->deepest[parsed->event_type], depth);
}

// No frame says who took its stack, but a limit that some stack of the process passes is not the
// one.
static uint16_t depth_limit_of(const struct sysprof_task *process,
			       enum sysprof_event_type event_type)
{
	uint16_t deepest = process->deepest[event_type];
	bool is_limit = deepest == PRELOAD_LIMIT || deepest == COLLECTOR_LIMIT ||
			(deepest == WRITER_LIMIT && event_type == EVENT_TYPE_ALLOCATED);
	return is_limit ? deepest : SYSPROF_MAX_UNWOUND;
}

void sysprof_note_sample(struct sysprof_reader *reader, struct sysprof_frame *frame)
{
	struct parsed_sample parsed = parse(reader, frame);
	if (unlikely(frame->body.failed))
		return;
	sysprof_note_thread(reader, frame->pid, parsed.tid);
	if (parsed.event_type != SYSPROF_EVENT_TYPES) {
		reader->event_types[parsed.event_type] = 0;
		note_depth(reader, frame->pid, &parsed);
	}
	if (frame->type == SYSPROF_STACK_USER) {
		reader->stack_dump_size = MAX(reader->stack_dump_size, parsed.stack.stack.size);
		if (reader->arch_of_registers == ARCH_UNKNOWN)
			reader->arch_of_registers = sysprof_arch_of(&parsed.stack);
	}
}

bool sysprof_make_event_types(struct sysprof_reader *reader)
{
	static const struct event_type event_types[SYSPROF_EVENT_TYPES] = {
		[EVENT_TYPE_SAMPLES] = { "cpu" },
		[EVENT_TYPE_ALLOCATED] = { "allocated", UNIT_BYTES, .heap_role = HEAP_ALLOCATED,
					   .has_frees = true },
		[EVENT_TYPE_LEAKED] = { "leaked", UNIT_BYTES, .heap_role = HEAP_LEAKED },
		[EVENT_TYPE_ENTERED] = { "trace-enter" },
		[EVENT_TYPE_LEFT] = { "trace-leave" },
	};
	struct input *input = reader->input;
	reader->event_types[EVENT_TYPE_LEAKED] = reader->event_types[EVENT_TYPE_ALLOCATED];
	for (size_t i = 0; i < SYSPROF_EVENT_TYPES; i++) {
		if (reader->event_types[i] == NONE)
			continue;
		struct event_type event_type = event_types[i];
		event_type.has_stacks = true;
		event_type.stack_dump_size = i == EVENT_TYPE_SAMPLES ? reader->stack_dump_size : 0;
		reader->event_types[i] = input->event_types.count;
		if (!vec_push(&input->event_types, event_type))
			return false;
	}
	return true;
}

// The live unwinder writes its user frames over the marker that should come before them.
static inline bool ends_kernel_part(const struct sysprof_task *process, uint64_t before,
				    uint64_t address)
{
	bool leaves_upper_half = before >= KERNEL_HALF && before < CHAIN_FIRST_MARKER;
	return address && address < (leaves_upper_half ? KERNEL_HALF : process->user_end);
}

static bool has_user_marker(struct cursor chain)
{
	while (chain.left)
		if (take_u64(&chain) == CHAIN_USER)
			return true;
	return false;
}

static void rewrite_chain(const struct sysprof_reader *reader, const struct sysprof_task *process,
			  struct cursor c, struct arena *arena, struct sample *sample)
{
	uint64_t *chain = arena_alloc(arena, c.left + sizeof *chain), before = 0;
	bool lacks_marker = !has_user_marker(c), is_in_kernel = false;
	size_t length = 0;
	while (chain && c.left) {
		uint64_t entry = take_u64(&c);
		uint64_t moved =
			reader->jit_names.count ? sysprof_jit_address(reader, entry) : entry;
		if (entry >= CHAIN_FIRST_MARKER) {
			is_in_kernel = entry == CHAIN_KERNEL;
		} else if (lacks_marker && is_in_kernel &&
			   (moved != entry || ends_kernel_part(process, before, entry))) {
			chain[length++] = CHAIN_USER;
			lacks_marker = false;
		}
		chain[length++] = moved;
		before = entry;
	}
	sample->chain = chain;
	sample->chain_length = length;
}

// That of the first address.
static enum cpu_mode mode_of(const struct sample *sample)
{
	uint64_t marker = CHAIN_USER;
	for (size_t i = 0; i < sample->chain_length && sample->chain[i] >= CHAIN_FIRST_MARKER; i++)
		marker = sample->chain[i];
	switch (marker) {
	case CHAIN_KERNEL:
		return MODE_KERNEL;
	case CHAIN_HYPERVISOR:
		return MODE_HYPERVISOR;
	case CHAIN_GUEST:
	case CHAIN_GUEST_KERNEL:
		return MODE_GUEST_KERNEL;
	case CHAIN_GUEST_USER:
		return MODE_GUEST_USER;
	default:
		return MODE_USER;
	}
}

static inline void set_chain(const struct sysprof_reader *reader,
			     const struct sysprof_task *process, const struct parsed_sample *parsed,
			     struct arena *arena, struct sample *sample)
{
	struct bytes entries = parsed->chain;
	struct cursor c = cursor_over(entries, reader->swap);
	size_t count = entries.size / sizeof(uint64_t);
	sample->chain = (const unaligned_u64 *)entries.at;
	sample->chain_length = count;
	if (!count)
		return;
	// No program that unwinds dumps for Sysprof leaves a marker before the user frames.
	bool is_unmarked = sample->chain[0] != CHAIN_USER && !has_user_marker(c);
	if (is_unmarked && parsed->event_type == EVENT_TYPE_SAMPLES)
		sample->flags |= SAMPLE_STACK_FULL;
	if (unlikely(reader->swap || reader->jit_names.count ||
		     (sample->chain[0] == CHAIN_KERNEL && is_unmarked)))
		rewrite_chain(reader, process, c, arena, sample);
	if (unlikely(!sample->chain))
		return;
	sample->mode = mode_of(sample);
	// Markers come from perf. The recorder's limit shows in a chain of just that length.
	bool has_markers = sample->chain[0] >= CHAIN_FIRST_MARKER;
	sample->depth_limit =
		has_markers ? PERF_DEPTH_LIMIT : depth_limit_of(process, parsed->event_type);
	sample->flags |= has_markers && count == LIVE_UNWINDER_LIMIT ? SAMPLE_CHAIN_CUT : 0;
	for (size_t i = 0; i < sample->chain_length && !sample->ip; i++)
		sample->ip = sample->chain[i] < CHAIN_FIRST_MARKER ? sample->chain[i] : 0;
	sample->flags |= sample->ip ? SAMPLE_HAS_IP : 0;
}

bool sysprof_sample_event(struct sysprof_reader *reader, struct sysprof_frame *frame,
			  struct arena *arena, struct event *event)
{
	struct sysprof_task *process = sysprof_find_task(reader, frame->pid);
	if (unlikely(!process))
		return false;
	if (unlikely(!process->is_sampled)) {
		sysprof_queue_fallbacks(reader, process, frame);
		reader->repeats_frame = true;
		return false;
	}
	struct parsed_sample parsed = parse(reader, frame);
	if (parsed.event_type == SYSPROF_EVENT_TYPES && parsed.address) {
		sysprof_start_event(event, EVENT_FREE, frame);
		event->tid = parsed.tid;
		event->freed = parsed.address;
		return true;
	}
	if (parsed.event_type == SYSPROF_EVENT_TYPES ||
	    reader->event_types[parsed.event_type] == NONE)
		return false;
	sysprof_start_event(event, EVENT_SAMPLE, frame);
	event->tid = parsed.tid;
	struct sample *sample = &event->sample;
	*sample = (struct sample){ .event_type = reader->event_types[parsed.event_type],
				   .weight = parsed.weight,
				   .data_address = parsed.address };
	if (unlikely(frame->type == SYSPROF_STACK_USER))
		sysprof_set_stack(sample, &parsed.stack, reader->input->origin.arch, reader->swap,
				  arena);
	else
		set_chain(reader, process, &parsed, arena, sample);
	if (unlikely(sample->mode == MODE_GUEST_KERNEL || sample->mode == MODE_GUEST_USER))
		event->machine = MACHINE_DEFAULT_GUEST;
	event_type_add(&reader->input->event_types.at[sample->event_type], 1, sample->weight);
	return true;
}
