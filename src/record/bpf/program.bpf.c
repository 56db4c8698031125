// The program that the kernel runs at each sample. It drops the samples of processes that were not
// asked for, and sends the others to the recorder with just the live part of their stacks. Whenever
// it is unsure, it has the kernel write its ordinary sample instead.
#include "record/bpf/kernel.bpf.h"
#include "record/bpf/python.bpf.h"

// What the program returns for a sample.
enum {
	WRITE_NOTHING,
	WRITE_ORDINARY_SAMPLE
};

// A program's first function may keep a few words above where the kernel started it.
#define ABOVE_START_OF_STACK 64

char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct program_settings settings;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, MAX_PIDS / sizeof(struct following_group));
	__type(key, __u32);
	__type(value, struct following_group);
} processes SEC(".maps");

// Returns the id as the recorder knows it, or 0 if the task is outside the recorder's namespace.
static __noinline __u32 id_of(struct task_struct *task)
{
	if (!settings.pid_namespace)
		return BPF_CORE_READ(task, pid);
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	unsigned deepest = BPF_CORE_READ(pid, level);
	for (unsigned level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid *id = (void *)pid + bpf_core_field_offset(pid->numbers) +
				  level * bpf_core_type_size(struct upid);
		if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

static __always_inline __u32 process_id_of(struct task_struct *task)
{
	return id_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u8 *following_of(__u32 pid)
{
	__u32 key = pid / sizeof(struct following_group);
	struct following_group *group = bpf_map_lookup_elem(&processes, &key);
	return group ? &group->of[pid % sizeof *group] : NULL;
}

// Every new process comes through here, so none inherits anything from an earlier one with its id.
SEC("raw_tp/sched_process_fork")
int unspool_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (void *)context->args[1];
	__u32 parent_pid = process_id_of((void *)context->args[0]), pid = process_id_of(child);
	if (!pid || pid == parent_pid)
		return 0;
	__u8 *from = following_of(parent_pid), *to = following_of(pid);
	if (from && to)
		*to = *from;
	if (settings.reads_python)
		python_fork(parent_pid, pid);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int unspool_exec(struct bpf_raw_tracepoint_args *context)
{
	__u32 pid = process_id_of((void *)context->args[0]);
	if (settings.reads_python)
		python_exec(pid);
	__u8 *following = following_of(pid);
	if (following && *following == FOLLOW_FROM_EXEC)
		*following = FOLLOW_NOW;
	return 0;
}

SEC("raw_tp/sched_process_exit")
int unspool_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	if (!BPF_CORE_READ(task, signal, live.counter))
		python_exit(process_id_of(task));
	return 0;
}

// The kernel takes a task's events away when it exits or gains privileges. Its maps are no longer
// reported then, so its samples could not be named.
static __always_inline int has_perf_events(struct task_struct *task)
{
	struct task_struct___two_contexts *older = (void *)task;
	if (bpf_core_field_exists(older->perf_event_ctxp))
		return BPF_CORE_READ(older, perf_event_ctxp[1]) != NULL;
	return BPF_CORE_READ(task, perf_event_ctxp) != NULL;
}

static __always_inline int is_wanted(struct task_struct *task, __u32 pid)
{
	if (!settings.is_selective)
		return 1;
	const __u8 *following = following_of(pid);
	return following && *following == FOLLOW_NOW && has_perf_events(task);
}

// Returns how many bytes of stack are in use above `sp`, or 0 if that is unknown or too much. The
// first thread's stack ends where the kernel started it. The C libraries put that of any other
// thread right below its thread pointer. If the program has switched to a stack of its own, then
// either place lies beyond the end of that, and at worst too much is copied.
static __always_inline __u64 live_size(struct task_struct *task, __u64 sp)
{
	__u64 size = task->mm->start_stack + ABOVE_START_OF_STACK - sp;
	if (size > settings.max_stack_size)
		size = thread_pointer_of(task) - sp;
	return size <= settings.max_stack_size ? size : 0;
}

// The verifier wants the size of a record to be a constant, which it is on each path through here.
static __always_inline __u64 room_for(__u64 pieces)
{
	__u64 room = 1;
	while (room < pieces && room < MAX_PIECES)
		room += (room + 1) / 2;
	return room;
}

// A page that the program has never touched cannot be read, and holds nothing that we need. But the
// top of a stack has been touched, so this returns false if that is missing.
static __always_inline int copy_stack(struct stack_sample *sample, __u64 room, __u64 at, __u64 end)
{
	long failure = 0;
	for (__u64 i = 0; i < room && at < end; i++) {
		__u64 next = (at | (PIECE_SIZE - 1)) + 1, size = (next < end ? next : end) - at;
		barrier_var(size); // The compiler must not leave out what proves the bound.
		failure = bpf_probe_read_user(sample->pieces[i],
					      ((size - 1) & (PIECE_SIZE - 1)) + 1, (void *)at);
		sample->is_unread[i] = failure;
		at = next;
	}
	return !failure;
}

// Lists the Python frames, and returns how many bytes of them go into the record. It is not static,
// so that the verifier takes one path out of it.
__noinline int python_size_beside(__u32 stack_pieces, __u32 pid, __u32 tid)
{
	if (!settings.reads_python || stack_pieces >= MAX_PIECES)
		return 0;
	__u32 size = python_list_frames(pid, tid);
	return stack_pieces + pieces_for(0, size) <= MAX_PIECES ? size : 0;
}

static __always_inline void copy_python_frames(struct stack_sample *sample, __u64 room, __u64 first)
{
	const struct python_frames *frames = the_python_frames();
	for (__u64 at = 0; frames && at < sizeof *frames && at < sample->python_size;
	     at += PIECE_SIZE) {
		__u64 piece = first + at / PIECE_SIZE, size = sample->python_size - at;
		barrier_var(piece);
		barrier_var(size);
		if (piece >= room)
			return;
		bpf_probe_read_kernel(sample->pieces[piece], size < PIECE_SIZE ? size : PIECE_SIZE,
				      (void *)frames + at);
	}
}

// An inherited event goes by the id of the one that the recorder opened.
static __always_inline __u64 event_id_of(struct sample_context *context)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
	struct perf_event *parent = BPF_CORE_READ(event, parent);
	event = parent ? parent : event;
	return BPF_CORE_READ(event, id);
}

static __always_inline void describe(struct stack_sample *sample, struct sample_context *context)
{
	sample->event_id = event_id_of(context);
	sample->period = context->period;
	sample->ip = context->registers[REGISTER_PC];
	sample->cpu = bpf_get_smp_processor_id();
	sample->is_in_kernel = !is_user_mode(context->registers);
	sample->chain_size = sample->is_in_kernel ? bpf_get_stack(context, sample->chain,
								  sizeof sample->chain, 0)
						  : 0;
}

static __always_inline __u64 wake_flags(void)
{
	return bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= settings.wake_at
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

static __always_inline long copy_own_registers(__u64 *registers)
{
	return bpf_probe_read_kernel(registers, REGISTER_COUNT * sizeof *registers,
				     (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
}

// Returns 0 unless the thread runs a 64-bit program. Nested calls share 512 bytes of stack, so the
// registers are in a frame that is gone before Python's frames are listed.
__noinline __u64 user_stack_pointer(void)
{
	__u64 registers[REGISTER_COUNT];
	return copy_own_registers(registers) || !is_64_bit_user_mode(registers)
		       ? 0
		       : registers[REGISTER_SP];
}

SEC("perf_event")
int unspool_sample(struct sample_context *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = process_id_of(task);
	if (!is_wanted(task, pid))
		return WRITE_NOTHING;
	__u32 tid = id_of(task);
	if (!settings.max_stack_size || !pid || !tid || task->flags & (PF_KTHREAD | PF_VCPU) ||
	    !task->mm)
		return WRITE_ORDINARY_SAMPLE;
	__u64 sp = user_stack_pointer(), size = sp ? live_size(task, sp) : 0;
	if (!size)
		return WRITE_ORDINARY_SAMPLE;

	// The time is taken first, so that no record is later than what follows from the next one.
	__u64 time = bpf_ktime_get_ns();
	__u64 stack_pieces = pieces_for(sp, size);
	__u64 python_size = (__u32)python_size_beside(stack_pieces, pid, tid);
	__u64 room = room_for(stack_pieces + pieces_for(0, python_size));
	struct stack_sample *sample =
		bpf_ringbuf_reserve(&samples, sizeof *sample + room * PIECE_SIZE, 0);
	if (!sample)
		return WRITE_ORDINARY_SAMPLE;
	if (!copy_stack(sample, room, sp, sp + size)) {
		bpf_ringbuf_discard(sample, wake_flags());
		return WRITE_ORDINARY_SAMPLE;
	}
	sample->python_size = python_size;
	copy_python_frames(sample, room, stack_pieces);
	sample->time = time;
	sample->pid = pid;
	sample->tid = tid;
	sample->stack_size = size;
	copy_own_registers(sample->registers);
	describe(sample, context);
	bpf_ringbuf_submit(sample, wake_flags());
	return WRITE_NOTHING;
}

#include "record/waits/waits.bpf.h"
