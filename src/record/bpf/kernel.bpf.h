// The few fields of the kernel's structs that the program reads. The loader finds each by its name
// in the running kernel, so neither their order nor their offsets here matter.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "record/bpf/layout.h"

#define PF_VCPU 0x1
#define PF_KTHREAD 0x200000
#define MAX_PID_NS_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long start_stack;
};

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} uw;
#else
	unsigned long fsbase;
#endif
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live; // This many threads have not exited.
};

struct task_struct {
	unsigned int flags;
	int pid, tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct signal_struct *signal;
	void *perf_event_ctxp;
	struct thread_struct thread;
};

// Before Linux 6.2 a task had one context for hardware events, and then one for the others.
struct task_struct___two_contexts {
	void *perf_event_ctxp[2];
};

struct perf_event {
	struct perf_event *parent;
	__u64 id;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

#pragma clang attribute pop

// This is `struct bpf_perf_event_data`, without the need for the target's own headers.
struct sample_context {
	__u64 registers[REGISTER_COUNT];
	__u64 period;
};

#ifdef __TARGET_ARCH_arm64

static __always_inline int is_user_mode(const __u64 *registers)
{
	return (registers[REGISTER_PSTATE] & 0xf) == 0;
}

static __always_inline int is_64_bit_user_mode(const __u64 *registers)
{
	return (registers[REGISTER_PSTATE] & 0x1f) == 0;
}

static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

#else

static __always_inline int is_user_mode(const __u64 *registers)
{
	return (registers[REGISTER_CS] & 3) != 0;
}

static __always_inline int is_64_bit_user_mode(const __u64 *registers)
{
	return (registers[REGISTER_CS] & 0xffff) == 0x33;
}

// The ABI has it point to itself. Go sets the register too, but to something in its heap.
static __always_inline __u64 thread_pointer_of(struct task_struct *task)
{
	__u64 pointer = task->thread.fsbase, self;
	bpf_probe_read_user(&self, sizeof self, (void *)pointer);
	return self == pointer ? pointer : 0;
}

#endif
