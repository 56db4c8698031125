// The sampler that runs a BPF program at each sample of the perf events. It copies only the live
// part of a stack, however deep, and the one unwinder that we have walks that: no unwind tables go
// into the kernel. And since the program can tell processes apart, the events can watch whole CPUs.
//
//	program.bpf.c	the program, with kernel.bpf.h; layout.h is what it shares with the rest
//	load.c		puts it into the kernel
//	ring.c		the buffer that it writes to
//	sampler.c	the interface of a sampler
#pragma once

#include "record/sampler.h"

// It has to be opened before the perf sampler, which attaches the program to its events.
extern const struct sampler_type bpf_sampler_type;
