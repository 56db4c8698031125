// What --off-cpu records beyond context switches. Where the kernel allows, waits are timed there in
// the place of those, and only some get stacks. Either way, a thread that never runs has to be
// looked at from outside, which is done without stopping it.
//
//	waits.bpf.h	the programs that time waits; layout.h is what they share with the rest
//	timer.c		puts them into the kernel
//	proc.c		a waiting thread as /proc shows it, for a recording without them
//	sampler.c	the interface of a sampler
#pragma once

#include "record/bpf/load.h"
#include "record/recorder.h"
#include "record/waits/layout.h"

extern const struct sampler_type waits_sampler_type;

// Completes a wait that came through the BPF sampler's ring. It is for the reader's thread.
void waits_adopt_sample(struct recorder *recorder, const struct stack_sample *sample,
			struct event *event);

// timer.c

#define TIMING_PROGRAMS 6

// These are descriptors of links, or negative.
struct wait_timer {
	int links[TIMING_PROGRAMS];
	int look, last_look;
};

struct waiting_threads {
	VEC(struct waiting_thread);
};

// Returns false if the kernel refuses. Stop the timer either way.
bool wait_timer_start(struct wait_timer *timer, const struct loaded_program *program,
		      const struct program_settings *settings) MUST_CHECK;
void wait_timer_stop(struct wait_timer *timer);
// Appends the threads that there is news of. Returns false if memory ran out.
bool wait_timer_look(const struct wait_timer *timer, bool is_last, struct waiting_threads *threads)
	MUST_CHECK;

// proc.c

enum proc_look {
	PROC_NOT_WAITING,
	PROC_WAITING,
	PROC_DENIED, // It is waiting, but we may not see where.
};

// /proc gives only the stack pointer and the instruction, and the kernel's frames only as text.
enum proc_look proc_look_at_thread(int32_t pid, int32_t tid, struct waiting_thread *thread,
				   struct text *kernel_stack);

// The addresses of the kernel's functions that have been asked for. A zeroed one is empty.
struct kernel_names {
	struct strings names;
	VEC(uint64_t) addresses;
};

// Fills in the thread's chain from that text.
void proc_parse_kernel_stack(struct kernel_names *known, const struct kallsyms *kallsyms,
			     char *text, struct waiting_thread *thread);
