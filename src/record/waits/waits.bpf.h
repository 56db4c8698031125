// The programs that time waits. They are compiled with those of program.bpf.c, whose ring and
// helpers they share, and are loaded apart from them.
//
// A thread's stack does not change while it waits, so it is taken as the thread comes back, when
// the length of the wait is known. Every wait is sent for as long as a CPU stays within its budget.
// Past that, only those are that last for the CPU's interval. The shorter ones are added up, and
// each time that the sum passes a mark, the wait that it is in stands for all the time since the
// last mark. So a stack is chosen as often as it has time, and each thread's total stays exact.
#include "record/waits/layout.h"

#define PF_EXITING 0x4

#define BUDGET_WINDOW (1 << 24) // This is 17 ms.
#define RECORDS_PER_WINDOW 12
#define SHORTEST_INTERVAL (1 << 14)
#define LONGEST_INTERVAL (1 << 30)
// A young thread's interval is at most this part of its waits so far, or it might get no stacks.
#define PART_OF_TOTAL 8
// A look tells of a wait that has lasted so long.
#define LONG_WAIT 100000000
// So many pieces are taken of a stack whose end is unknown, as that of a goroutine is.
#define PIECES_OF_UNKNOWN_STACK 8

struct task_struct___scheduled {
	unsigned int __state;
	int on_cpu;
} __attribute__((preserve_access_index));

struct bpf_iter_meta {
	void *seq;
} __attribute__((preserve_access_index));

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} __attribute__((preserve_access_index));

struct timed_thread {
	__u64 since;   // It left the CPU then, and this is 0 once it is back.
	__u64 woken;   // This is `since` if it was preempted, and 0 while it is blocked.
	__u64 came_at; // It got a CPU again then.
	__u64 blocked; // This is the weight that the blocked part is to be sent with.
	__u64 total;
	// This is the sum of short waits since the last mark, and where the next mark is.
	__u64 owed[PART_COUNT], mark[PART_COUNT];
	__u64 unsent[PART_COUNT]; // The ring had no room for these.
	__u64 is_told;		  // A look has told of the wait, so its end has to be sent.
};

struct budget {
	__u64 window_start, interval, records;
};

// A wake-up can interrupt a return, so each has a chain of its own.
enum chain_use {
	CHAIN_OF_RETURN,
	CHAIN_OF_WAKER,
	CHAIN_USES
};

struct kernel_chain {
	__s64 size;
	__u64 at[MAX_KERNEL_CHAIN];
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct timed_thread);
} wait_threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct budget);
} wait_budgets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, CHAIN_USES);
	__type(key, __u32);
	__type(value, struct kernel_chain);
} wait_chains SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct waiting_thread);
} wait_look SEC(".maps");

static __always_inline struct timed_thread *timed_thread_of(struct task_struct *task)
{
	return bpf_task_storage_get(&wait_threads, task, NULL, 0);
}

static __always_inline int is_recorded(struct task_struct *task)
{
	__u32 pid = process_id_of(task);
	return pid && !(task->flags & PF_EXITING) && is_wanted(task, pid);
}

static __always_inline struct timed_thread *start_timing(struct task_struct *task)
{
	return bpf_task_storage_get(&wait_threads, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline __u64 ids_of(struct task_struct *task)
{
	return (__u64)process_id_of(task) << 32 | id_of(task);
}

static __always_inline int is_asleep(struct task_struct *task)
{
	return ((struct task_struct___scheduled *)task)->__state != 0;
}

// The interval doubles as soon as a window's records are used up, and halves after a quiet window.
static __always_inline __u64 interval_at(struct budget *budget, __u64 now)
{
	__u64 windows = (now - budget->window_start) / BUDGET_WINDOW, interval = budget->interval;
	if (budget->records >= RECORDS_PER_WINDOW && !windows)
		interval = !interval			 ? SHORTEST_INTERVAL
			   : interval < LONGEST_INTERVAL ? 2 * interval
							 : interval;
	else if (!windows)
		return interval;
	else if (budget->records < windows * RECORDS_PER_WINDOW / 3)
		interval = windows < 32 ? interval >> windows : 0;
	*budget = (struct budget){ now, interval < SHORTEST_INTERVAL ? 0 : interval };
	return budget->interval;
}

// Returns the weight to send a part of a wait with, or 0. The marks are at random distances, so
// that they do not fall in step with the program.
static __always_inline __u64 weigh(struct timed_thread *thread, enum wait_part part, __u64 start,
				   __u64 end)
{
	struct budget *budget = bpf_map_lookup_elem(&wait_budgets, &(__u32){ 0 });
	if (!budget || end <= start)
		return 0;
	__u64 time = end - start, interval = interval_at(budget, end), weight = 0;
	if (interval > thread->total / PART_OF_TOTAL)
		interval = thread->total / PART_OF_TOTAL;
	thread->total += time;
	if (time >= interval || thread->is_told) {
		weight = time;
	} else if ((thread->owed[part] += time) >= thread->mark[part]) {
		weight = thread->mark[part];
		thread->owed[part] -= weight;
		thread->mark[part] = interval + bpf_get_prandom_u32() % interval;
	}
	budget->records += !weight ? 0 : part == PART_BLOCKED ? 2 : 1; // One is of the waker.
	return weight;
}

static __always_inline void take_chain(void *context, __u32 use)
{
	struct kernel_chain *chain = bpf_map_lookup_elem(&wait_chains, &use);
	if (chain)
		chain->size = bpf_get_stack(context, chain->at, sizeof chain->at, 0);
}

// Returns the `enum wait_record` flags that tell of them.
static __always_inline __u32 read_user_registers(struct task_struct *task, __u64 *registers)
{
	if (task->flags & PF_KTHREAD || !task->mm ||
	    bpf_probe_read_kernel(registers, REGISTER_COUNT * sizeof *registers,
				  (void *)bpf_task_pt_regs(task)) ||
	    !is_user_mode(registers) || !registers[REGISTER_PC])
		return RECORD_LACKS_USER_SIDE;
	return is_64_bit_user_mode(registers) ? 0 : RECORD_IS_32_BIT;
}

static __always_inline __u64 readable_size(__u64 sp)
{
	__u64 end = sp;
	char byte;
	for (int i = 0; i < PIECES_OF_UNKNOWN_STACK; i++) {
		if (bpf_probe_read_user(&byte, sizeof byte, (void *)end))
			break;
		end = (end | (PIECE_SIZE - 1)) + 1;
	}
	return end - sp;
}

static __always_inline void describe_wait(struct stack_sample *sample, __u64 record, __u64 ids,
					  __u64 weight, __u64 other)
{
	__builtin_memset(sample, 0, __builtin_offsetof(struct stack_sample, registers));
	sample->time = bpf_ktime_get_ns();
	sample->event_id = WAIT_RECORD_MARK | record;
	sample->period = weight;
	sample->ip = other;
	sample->pid = ids >> 32;
	sample->tid = ids;
	sample->cpu = bpf_get_smp_processor_id();
	sample->is_in_kernel = 1;
}

// Sends a record with the stack of the running thread, and returns false if there is no room. It is
// not static, so that the verifier goes through it once. The caller lists any Python frames, since
// that and these registers would not fit the stack together.
__noinline int send_wait(__u64 record, __u64 ids, __u64 weight, __u64 other, __u64 python_size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 use = (record & RECORD_KIND) == RECORD_IS_WAKER ? CHAIN_OF_WAKER : CHAIN_OF_RETURN;
	const struct kernel_chain *chain = bpf_map_lookup_elem(&wait_chains, &use);
	__u64 registers[REGISTER_COUNT] = { 0 }, size = 0;
	if (!chain)
		return 0;
	if (!(record & RECORD_LACKS_USER_SIDE))
		record |= read_user_registers(task, registers);
	__u64 sp = registers[REGISTER_SP];
	if (!(record & RECORD_LACKS_USER_SIDE) && !(size = live_size(task, sp))) {
		size = readable_size(sp);
		record |= RECORD_STACK_FULL;
	}
	barrier_var(size);
	__u64 stack_pieces = pieces_for(sp, size);
	if (!size || stack_pieces + pieces_for(0, python_size) > MAX_PIECES)
		python_size = 0;
	__u64 room = room_for(stack_pieces + pieces_for(0, python_size));
	struct stack_sample *sample =
		bpf_ringbuf_reserve(&samples, sizeof *sample + room * PIECE_SIZE, 0);
	if (!sample)
		return 0;
	describe_wait(sample, record, ids, weight, other);
	sample->stack_size = copy_stack(sample, room, sp, sp + size) ? size : 0;
	sample->python_size = sample->stack_size ? python_size : 0;
	copy_python_frames(sample, room, stack_pieces);
	__builtin_memcpy(sample->registers, registers, sizeof registers);
	sample->chain_size = chain->size;
	bpf_probe_read_kernel(sample->chain, sizeof sample->chain, chain->at);
	bpf_ringbuf_submit(sample, wake_flags());
	return 1;
}

// A thread's state is made in these two and in a look. At a switch, the kernel holds a lock under
// which allocating is not safe before Linux 6.4.
SEC("?tp_btf/task_newtask")
int wait_new_thread(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	// A new process is followed only a moment later.
	if (is_recorded(bpf_get_current_task_btf()) || is_recorded(task))
		start_timing(task);
	return 0;
}

SEC("?tp_btf/sched_process_exec")
int wait_exec(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	if (is_recorded(task))
		start_timing(task);
	return 0;
}

SEC("?tp_btf/sched_switch")
int wait_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	struct timed_thread *leaving = timed_thread_of(previous), *coming = timed_thread_of(next);
	__u64 now = 0;
	if (coming)
		coming->came_at = now = bpf_ktime_get_ns();
	if (leaving) {
		now = now ? now : bpf_ktime_get_ns();
		leaving->woken = (__u8)arguments[0] || !is_asleep(previous) ? now : 0;
		leaving->blocked = leaving->is_told = 0;
		leaving->since = now;
	}
	return 0;
}

SEC("?tp_btf/sched_waking")
int wait_wake(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0], *waker = bpf_get_current_task_btf();
	struct timed_thread *thread = timed_thread_of(task);
	if (!thread || !thread->since || thread->woken)
		return 0;
	thread->woken = bpf_ktime_get_ns();
	thread->blocked = weigh(thread, PART_BLOCKED, thread->since, thread->woken);
	if (!thread->blocked || !is_recorded(task))
		return 0;
	take_chain(arguments, CHAIN_OF_WAKER);
	// A thread that is exiting wakes the one that joins it.
	int is_known = timed_thread_of(waker) || is_recorded(waker);
	__u64 ids = is_known ? ids_of(waker) : 0, woken = id_of(task);
	if ((__u32)ids)
		send_wait(RECORD_IS_WAKER, ids, thread->blocked, woken, 0);
	else
		send_wait(RECORD_IS_WAKER | RECORD_LACKS_USER_SIDE, ids_of(task), thread->blocked,
			  woken | WAKER_IS_OUTSIDER, 0);
	return 0;
}

static __always_inline int end_wait(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct timed_thread *thread = timed_thread_of(task);
	if (!thread || !thread->since)
		return 0;
	__u64 since = thread->since, woken = thread->woken, end = thread->came_at;
	thread->since = 0;
	if (end < since) // The kernel did not report the switch.
		end = bpf_ktime_get_ns();
	if (!woken) // It was woken before it had left, or that was not reported either.
		thread->blocked = weigh(thread, PART_BLOCKED, since, woken = end);
	__u64 blocked = thread->blocked, runnable = weigh(thread, PART_RUNNABLE, woken, end);
	if ((!blocked && !runnable) || !is_recorded(task))
		return 0;
	__u64 ids = ids_of(task);
	take_chain(context, CHAIN_OF_RETURN);
	// There is room for one walk at a time, so a waker, which can interrupt this, gets none.
	__u64 python_size = (__u32)python_size_beside(0, ids >> 32, ids);
	if (blocked && !send_wait(RECORD_IS_BLOCKED, ids, blocked, woken, python_size))
		thread->unsent[PART_BLOCKED] += blocked;
	if (runnable && !send_wait(RECORD_IS_RUNNABLE, ids, runnable, end, python_size))
		thread->unsent[PART_RUNNABLE] += runnable;
	return 0;
}

// This is the first tracepoint in the thread that has come back. Linux has had it since 6.16.
SEC("?tp_btf/sched_exit_tp")
int wait_return(__u64 *arguments)
{
	return (__u8)arguments[0] ? end_wait(arguments) : 0;
}

// Before that, a probe on finish_task_switch() takes its place.
SEC("?kprobe")
int wait_return_probe(void *registers)
{
	return end_wait(registers);
}

static __always_inline __u64 unsampled_time(const struct timed_thread *thread, enum wait_part part)
{
	return thread->owed[part] + thread->unsent[part];
}

static __always_inline void forget_unsampled_time(struct timed_thread *thread)
{
	for (int part = 0; part < PART_COUNT; part++)
		thread->owed[part] = thread->unsent[part] = 0;
}

SEC("?tp_btf/sched_process_exit")
int wait_exit(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct timed_thread *thread = timed_thread_of(task);
	if (!thread)
		return 0;
#pragma unroll
	for (int part = 0; part < PART_COUNT; part++) {
		__u64 time = unsampled_time(thread, part);
		struct stack_sample *sample =
			time ? bpf_ringbuf_reserve(&samples, sizeof *sample, 0) : NULL;
		if (!sample)
			continue;
		describe_wait(sample, part | RECORD_UNSAMPLED, ids_of(task), time, 0);
		sample->ip = sample->time;
		bpf_ringbuf_submit(sample, wake_flags());
	}
	forget_unsampled_time(thread);
	return 0;
}

static __always_inline int is_on_cpu(struct task_struct *task)
{
	struct task_struct___scheduled *scheduled = (void *)task;
	return BPF_CORE_READ_BITFIELD_PROBED(scheduled, on_cpu);
}

static __always_inline void describe_waiting(struct waiting_thread *look, struct task_struct *task)
{
	look->record |= read_user_registers(task, look->registers);
	look->chain_size = bpf_get_task_stack(task, look->chain, sizeof look->chain, 0);
}

// Starts to time a thread that was there already, and tells of a wait that has become long.
static __always_inline int look_at(struct bpf_iter__task *context, int is_last)
{
	struct task_struct *task = context->task;
	struct waiting_thread *look = bpf_map_lookup_elem(&wait_look, &(__u32){ 0 });
	if (!task || !look || !is_recorded(task))
		return 0;
	struct timed_thread *thread = timed_thread_of(task);
	if (!thread) {
		if (!(thread = start_timing(task)) || is_on_cpu(task) || thread->since)
			return 0;
		thread->since = bpf_ktime_get_ns();
		thread->woken = is_asleep(task) ? 0 : thread->since;
		return 0;
	}
	__u64 since = thread->since, woken = thread->woken, ids = ids_of(task);
	int is_news = since && !thread->is_told && !is_on_cpu(task) &&
		      (is_last || bpf_ktime_get_ns() - since >= LONG_WAIT);
	look->pid = ids >> 32;
	look->tid = ids;
	look->record = woken ? RECORD_IS_RUNNABLE : RECORD_IS_BLOCKED;
	look->unsampled[PART_BLOCKED] = is_last ? unsampled_time(thread, PART_BLOCKED) : 0;
	look->unsampled[PART_RUNNABLE] = is_last ? unsampled_time(thread, PART_RUNNABLE) : 0;
	if (is_news) {
		thread->is_told = 1;
		describe_waiting(look, task);
	}
	// If it came back in the meantime, that may have been before it could see the flag.
	is_news = is_news && *(volatile __u64 *)&thread->since == since;
	look->since = !is_news ? 0 : woken ? woken : since;
	if (!is_news && !look->unsampled[PART_BLOCKED] && !look->unsampled[PART_RUNNABLE])
		return 0;
	// After a failure the kernel gives the reader what it has, and comes here again.
	if (bpf_seq_write(context->meta->seq, look, sizeof *look))
		thread->is_told &= !is_news;
	else if (is_last)
		forget_unsampled_time(thread);
	return 0;
}

SEC("?iter/task")
int wait_look_now(struct bpf_iter__task *context)
{
	return look_at(context, 0);
}

SEC("?iter/task")
int wait_look_last(struct bpf_iter__task *context)
{
	return look_at(context, 1);
}
