#include "record/waits/sampler.h"

#include <sys/uio.h>

#include "model/event_name.h"
#include "os/proc.h"
#include "record/bpf/sampler.h"

#define TICKS_BETWEEN_LOOKS 5
// Nothing tells from outside where a stack ends, but the memory after it is seldom readable.
#define MAX_STACK_READ (256 * KIB)

enum finding_kind {
	FOUND_STACK,	 // It is the stack of a wait that is going on.
	FOUND_LEAVING,	 // Without the timer, this follows as the record of the thread's switch.
	FOUND_UNSAMPLED, // It is time that the timer has no stack for.
};

// A record. The user stack follows it, and then the kernel's stack as text.
struct finding {
	uint64_t time;
	enum finding_kind kind;
	uint32_t stack_size, text_size;
	uint64_t rest_mark;
	struct waiting_thread thread;
};

struct waits_sampler {
	struct sampler sampler;
	// These are settled while the recording is opened.
	bool is_timed;
	uint32_t first_event_type; // With the timer, the others follow in the order of their
				   // records.
	uint64_t register_mask;

	// The draining thread owns these.
	struct wait_timer timer;
	unsigned ticks;
	struct text found; // It has the records, each aligned to 8 bytes.
	size_t listed;

	// The reader's thread owns this.
	struct kernel_names kernel_names;
};

// The marker is the innermost frame and not the end of a stack, so that it has a row of its own.
static const struct resolved_frame no_stack = { .offset = END_RECORDED,
						.module = MODULE_ID_MARKER,
						.depth = 1 };
static const struct resolved_frame unsampled = { &no_stack, END_UNSAMPLED, MODULE_ID_MARKER,
						 .depth = 2 };

static struct waits_sampler *waits_of(struct sampler *sampler)
{
	return container_of(sampler, struct waits_sampler, sampler);
}

// The programs know nothing of cgroups, and take no chains of frame pointers.
static bool start_timer(struct waits_sampler *waits, struct recorder *recorder)
{
	const struct request *request = &recorder->request;
	const struct program_settings *settings;
	const struct loaded_program *program = bpf_program_in(recorder, &settings);
	if (!program || !settings->max_stack_size || request->cgroup || request->wants_every_switch)
		return false;
	if (wait_timer_start(&waits->timer, program, settings))
		return true;
	wait_timer_stop(&waits->timer);
	return false;
}

static struct unspool_error *open_sampler(struct recorder *recorder, struct sampler **out)
{
	struct request *request = &recorder->request;
	if (!(request->flags & UNSPOOL_LIVE_OFF_CPU))
		return NULL;
	struct waits_sampler *waits = NEW(struct waits_sampler);
	TRY_ALLOC(waits);
	*out = &waits->sampler;
	memset(&waits->timer, -1, sizeof waits->timer);
	waits->register_mask = vec_last(&request->attrs)->sample_regs_user;
	waits->is_timed = start_timer(waits, recorder);
	// The last event is that of context switches, which the timer takes the place of.
	waits->first_event_type = request->attrs.count - 1;
	request->attrs.count -= waits->is_timed;
	recorder->sees_kernel |= waits->is_timed;
	input_add_fact(&recorder->input, "wait_sampler", waits->is_timed ? "bpf" : "perf");
	return NULL;
}

// The perf sampler's event types have to come first, so ours wait until now.
static void start(struct sampler *sampler)
{
	static const char *const names[] = { [RECORD_IS_BLOCKED] = BLOCKED_EVENT,
					     [RECORD_IS_RUNNABLE] = RUNNABLE_EVENT,
					     [RECORD_IS_WAKER] = WAKERS_EVENT };
	struct waits_sampler *waits = waits_of(sampler);
	struct input *input = &sampler->recorder->input;
	const struct program_settings *settings;
	if (!waits->is_timed || !bpf_program_in(sampler->recorder, &settings))
		return;
	waits->first_event_type = input->event_types.count;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		(void)vec_push(&input->event_types,
			       (struct event_type){ names[i], UNIT_NANOSECONDS,
						    .stack_dump_size = settings->max_stack_size,
						    .has_stacks = true,
						    .modes = SAMPLED_USER | SAMPLED_KERNEL });
}

static size_t size_of(const struct finding *finding)
{
	return align_up(sizeof *finding + finding->stack_size + finding->text_size, 8);
}

// `kernel_stack` may be empty.
static void add_finding(struct waits_sampler *waits, enum finding_kind kind, uint64_t time,
			const struct waiting_thread *thread, struct bytes kernel_stack)
{
	struct finding finding = { time, kind, .text_size = kernel_stack.size + 1,
				   .thread = *thread };
	bool has_stack = kind == FOUND_STACK && !(thread->record & RECORD_LACKS_USER_SIDE);
	finding.rest_mark = has_stack ? proc_rest_mark(thread->pid, thread->tid) : 0;
	AUTO_FREE uint8_t *stack = has_stack ? memory_alloc(MAX_STACK_READ) : NULL;
	struct iovec ours = { stack, MAX_STACK_READ };
	struct iovec theirs = { (void *)(uintptr_t)thread->registers[REGISTER_SP], MAX_STACK_READ };
	ssize_t size = stack ? process_vm_readv(thread->tid, &ours, 1, &theirs, 1, 0) : 0;
	finding.stack_size = MAX(size, 0);
	size_t end = waits->found.size + size_of(&finding);
	text_add(&waits->found, &finding, sizeof finding);
	if (finding.stack_size)
		text_add(&waits->found, stack, finding.stack_size);
	if (kernel_stack.size)
		text_add(&waits->found, kernel_stack.at, kernel_stack.size);
	if (!waits->found.failure)
		text_add_repeated(&waits->found, 0, end - waits->found.size);
}

static bool look_by_timer(struct waits_sampler *waits, bool is_last)
{
	AUTO_VEC struct waiting_threads threads = { 0 };
	if (!wait_timer_look(&waits->timer, is_last, &threads))
		return false;
	uint64_t now = kernel_time_by(CLOCK_MONOTONIC);
	vec_for_each(thread, &threads) {
		struct waiting_thread part = { .pid = thread->pid, .tid = thread->tid };
		for (part.record = 0; part.record < PART_COUNT; part.record++)
			if ((part.unsampled[0] = thread->unsampled[part.record]))
				add_finding(waits, FOUND_UNSAMPLED, now, &part,
					    (struct bytes){ 0 });
		if (thread->since)
			add_finding(waits, FOUND_STACK, now, thread, (struct bytes){ 0 });
	}
	return !waits->found.failure;
}

// The time is taken first. So if the thread runs while we look, its own records come after ours.
static bool look_at_process(struct waits_sampler *waits, int32_t pid, size_t *denied)
{
	AUTO_VEC struct id_list tids = { 0 };
	CLEANUP(text_free) struct text kernel_stack = { 0 };
	if (!list_threads(pid, &tids))
		return false;
	vec_for_each(tid, &tids) {
		struct waiting_thread thread;
		uint64_t now = kernel_time_by(CLOCK_MONOTONIC);
		enum proc_look look = proc_look_at_thread(pid, *tid, &thread, &kernel_stack);
		*denied += look == PROC_DENIED;
		if (look == PROC_NOT_WAITING)
			continue;
		add_finding(waits, FOUND_STACK, now, &thread, text_bytes(&kernel_stack));
		add_finding(waits, FOUND_LEAVING, now + 1, &thread, (struct bytes){ 0 });
	}
	return !waits->found.failure;
}

static bool look_by_proc(struct waits_sampler *waits)
{
	struct recorder *recorder = waits->sampler.recorder;
	AUTO_VEC struct id_list pids = { 0 };
	size_t denied = 0;
	if (recorder->request.flags & UNSPOOL_LIVE_FROM_EXEC && recorder->request.pids.count)
		return true;
	if (!request_list_processes(&recorder->request, &pids))
		return false;
	vec_for_each(pid, &pids)
		if (!look_at_process(waits, *pid, &denied))
			return false;
	if (denied)
		drain_add_blind_spot(&recorder->drain,
				     "%zu threads that were already waiting have no user stacks, "
				     "since reading those takes the right to trace them",
				     denied);
	return true;
}

static bool tick(struct sampler *sampler)
{
	struct waits_sampler *waits = waits_of(sampler);
	unsigned ticks = waits->ticks++;
	if (!waits->is_timed)
		return ticks || look_by_proc(waits);
	return (ticks && ticks % TICKS_BETWEEN_LOOKS != 1) || look_by_timer(waits, false);
}

static void stop(struct sampler *sampler)
{
	struct waits_sampler *waits = waits_of(sampler);
	if (waits->is_timed)
		(void)look_by_timer(waits, true);
	wait_timer_stop(&waits->timer);
}

static bool list(struct sampler *sampler, uint64_t latest, struct listed_records *records)
{
	(void)latest; // The first look finds them all, since only this thread adds any.
	struct waits_sampler *waits = waits_of(sampler);
	while (!waits->found.failure && waits->listed < waits->found.size) {
		const struct finding *finding = (void *)(waits->found.at + waits->listed);
		if (!vec_push(records, (struct listed_record){ finding->time, size_of(finding),
							       .position = waits->listed }))
			return false;
		waits->listed += size_of(finding);
	}
	return !waits->found.failure;
}

static void copy(struct sampler *sampler, const struct listed_record *listed,
		 struct queued_record *queued)
{
	memcpy(queued->at, waits_of(sampler)->found.at + listed->position, listed->size);
}

static void release(struct sampler *sampler)
{
	struct waits_sampler *waits = waits_of(sampler);
	text_free(&waits->found);
	waits->found = (struct text){ 0 };
	waits->listed = 0;
}

// The sample has all registers, in perf's order.
static void complete_sample(const struct waits_sampler *waits, uint64_t record,
			    struct sample *sample)
{
	sample->event_type = waits->first_event_type + (record & RECORD_KIND);
	sample->mode = MODE_KERNEL;
	sample->ip = 0;
	sample->flags = SAMPLE_WANTS_UNWINDING | (record & RECORD_IS_32_BIT ? SAMPLE_32_BIT : 0) |
			(record & RECORD_STACK_FULL ? SAMPLE_STACK_FULL : 0);
	sample->register_mask = record & RECORD_LACKS_USER_SIDE ? 0 : waits->register_mask;
	if (record & RECORD_UNSAMPLED)
		*sample = (struct sample){ sample->event_type, MODE_KERNEL,
					   .weight = sample->weight, .resolved = &unsampled };
}

void waits_adopt_sample(struct recorder *recorder, const struct stack_sample *sample,
			struct event *event)
{
	vec_for_each(sampler, &recorder->samplers)
		if ((*sampler)->type == &waits_sampler_type)
			complete_sample(waits_of(*sampler), sample->event_id, &event->sample);
	if ((sample->event_id & RECORD_KIND) == RECORD_IS_WAKER)
		event->sample.raw =
			(struct bytes){ (const uint8_t *)&sample->ip, sizeof sample->ip };
	else
		event->time = sample->ip;
}

// These are the stack pointer and the instruction, in the order of perf's numbers for them.
static void keep_two_registers(struct waiting_thread *thread, struct sample *sample)
{
	static const uint8_t numbers[][2] = { [ARCH_X86_64] = { 7, 8 },
					      [ARCH_I386] = { 7, 8 },
					      [ARCH_AARCH64] = { 31, 32 },
					      [ARCH_ARM] = { 13, 15 },
					      [ARCH_RISCV64] = { 2, 0 } };
	enum arch arch = arch_of_host();
	if (arch >= ARRAY_SIZE(numbers) || numbers[arch][0] == numbers[arch][1] ||
	    thread->record & RECORD_LACKS_USER_SIDE)
		return;
	bool is_pc_first = numbers[arch][1] < numbers[arch][0];
	thread->registers[is_pc_first] = thread->registers[REGISTER_SP];
	thread->registers[!is_pc_first] = thread->registers[REGISTER_PC];
	sample->register_mask = UINT64_C(1) << numbers[arch][0] | UINT64_C(1) << numbers[arch][1];
}

static void decode_stack(struct waits_sampler *waits, struct finding *finding, struct arena *arena,
			 struct sample *sample)
{
	struct waiting_thread *thread = &finding->thread;
	uint8_t *stack = (uint8_t *)(finding + 1);
	sample->registers = (const unaligned_u64 *)thread->registers;
	sample->stack = (struct bytes){ stack, finding->stack_size };
	complete_sample(waits,
			thread->record |
				(finding->stack_size == MAX_STACK_READ ? RECORD_STACK_FULL : 0),
			sample);
	if (waits->is_timed) {
		bpf_reorder_registers(thread->registers);
		sample->raw =
			(struct bytes){ (const uint8_t *)&thread->since, sizeof thread->since };
	} else {
		sample->weight = 1;
		sample->register_mask = 0;
		keep_two_registers(thread, sample);
		proc_parse_kernel_stack(&waits->kernel_names,
					waits->sampler.recorder->existing.kallsyms,
					(char *)stack + finding->stack_size, thread);
	}
	size_t size = MAX(thread->chain_size, 0);
	uint64_t *chain = arena_alloc(arena, sizeof *chain + size);
	struct sample_detail *detail = ARENA_NEW(arena, struct sample_detail);
	if (!chain || !detail)
		return;
	detail->rest_mark = finding->rest_mark;
	sample->detail = detail;
	chain[0] = CHAIN_KERNEL;
	memcpy(chain + 1, thread->chain, size);
	sample->chain = chain;
	sample->chain_length = size ? 1 + size / sizeof *chain : 0;
}

static bool decode(struct sampler *sampler, const struct queued_record *record, struct arena *arena,
		   struct event *event)
{
	struct finding *finding = (struct finding *)record->at;
	const struct waiting_thread *thread = &finding->thread;
	event_start(event, finding->kind == FOUND_LEAVING ? EVENT_SWITCH : EVENT_SAMPLE);
	event->time = finding->time;
	event->pid = (int32_t)thread->pid;
	event->tid = (int32_t)thread->tid;
	event->sample = (struct sample){ 0 };
	if (finding->kind == FOUND_LEAVING) {
		event->context_switch.out = true;
		event->context_switch.other_pid = event->context_switch.other_tid = -1;
	} else if (finding->kind == FOUND_UNSAMPLED) {
		event->sample.weight = thread->unsampled[0];
		complete_sample(waits_of(sampler), thread->record | RECORD_UNSAMPLED,
				&event->sample);
	} else {
		decode_stack(waits_of(sampler), finding, arena, &event->sample);
	}
	return true;
}

static void close_sampler(struct sampler *sampler)
{
	struct waits_sampler *waits = waits_of(sampler);
	wait_timer_stop(&waits->timer);
	text_free(&waits->found);
	strings_free(&waits->kernel_names.names);
	vec_free(&waits->kernel_names.addresses);
	free(waits);
}

const struct sampler_type waits_sampler_type = {
	.open = open_sampler,
	.start = start,
	.list = list,
	.copy = copy,
	.release = release,
	.tick = tick,
	.stop = stop,
	.decode = decode,
	.close = close_sampler,
};
