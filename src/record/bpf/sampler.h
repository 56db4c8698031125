// The sampler that runs a BPF program at each sample of the perf events. It copies only the live
// part of a stack, however deep, and the one unwinder that we have walks that: no unwind tables go
// into the kernel. And since the program can tell processes apart, the events can watch whole CPUs.
//
//	program.bpf.c	the program, with kernel.bpf.h; layout.h is what it shares with the rest
//	python.bpf.h	its part that lists Python frames, in the processes that python.c finds
//	load.c		puts it into the kernel
//	ring.c		the buffer that it writes to
//	sampler.c	the interface of a sampler
#pragma once

#include "record/bpf/load.h"
#include "record/sampler.h"

// It has to be opened before the perf sampler, which attaches the program to its events.
extern const struct sampler_type bpf_sampler_type;

// Returns what this sampler has loaded, and with which settings; or NULL if it is not in use.
const struct loaded_program *bpf_program_in(const struct recorder *recorder,
					    const struct program_settings **settings);
// Puts ptrace's registers in perf's order, in place.
void bpf_reorder_registers(__u64 *registers);
