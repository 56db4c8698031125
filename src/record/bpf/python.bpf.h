// Knows which processes run CPython, and lists the frames of the thread that is being sampled.
#pragma once

#include "record/bpf/kernel.bpf.h"

typedef __u64 unaligned_u64; // The kernel allows that on both CPUs, in a single load.
#define PYTHON_WALK_STEP __noinline
#include "model/python_walk.h"

#define MAX_PYTHON_PROCESSES 8192
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_PYTHON_PROCESSES);
	__type(key, __u32);
	__type(value, struct python_process);
} pythons SEC(".maps");

#define SINGLE_VALUE_MAP(name, map_type)                                \
	struct {                                                        \
		__uint(type, map_type);                                 \
		__uint(max_entries, 1);                                 \
		__type(key, __u32);                                     \
		__type(value, struct name);                             \
	} name##_map SEC(".maps");                                      \
	static __always_inline struct name *the_##name(void)            \
	{                                                               \
		return bpf_map_lookup_elem(&name##_map, &(__u32){ 0 }); \
	}

SINGLE_VALUE_MAP(python_walk, BPF_MAP_TYPE_PERCPU_ARRAY)
SINGLE_VALUE_MAP(python_hints, BPF_MAP_TYPE_ARRAY)

// This has a value for each CPU, which is too large for a map that does so by itself.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct python_frames);
} python_samples SEC(".maps");

static __always_inline struct python_frames *the_python_frames(void)
{
	return bpf_map_lookup_elem(&python_samples, &(__u32){ bpf_get_smp_processor_id() });
}

static __always_inline long python_read(void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address);
}

// Fills the_python_frames(), and returns how many bytes that takes.
__noinline int python_list_frames(__u32 pid, __u32 tid)
{
	struct python_process *process = bpf_map_lookup_elem(&pythons, &(__u32){ pid });
	if (!process)
		return 0;
	struct python_walk *walk = the_python_walk();
	if (!walk)
		return 0;
	walk->layout = process->layout;
	walk->thread_pointer = thread_pointer_of(bpf_get_current_task_btf());
	int size = python_walk_thread(walk, pid, tid);
	if (size && !process->has_run)
		process->has_run = 1;
	return size;
}

// The child of a fork runs the same Python, and its first samples need not wait for the recorder.
static __always_inline void python_fork(__u32 parent_pid, __u32 pid)
{
	const struct python_process *parent = bpf_map_lookup_elem(&pythons, &parent_pid);
	if (parent)
		bpf_map_update_elem(&pythons, &pid, &(struct python_process){ parent->layout, 1 },
				    BPF_ANY);
	else
		bpf_map_delete_elem(&pythons, &pid);
}

static __always_inline void python_exec(__u32 pid)
{
	const struct python_process *process = bpf_map_lookup_elem(&pythons, &pid);
	if (process && process->has_run)
		bpf_map_delete_elem(&pythons, &pid);
}

static __always_inline void python_exit(__u32 pid)
{
	bpf_map_delete_elem(&pythons, &pid);
}
