// The instructions of x86-64 and i386, which differ too little for two decoders.
#pragma once

#include "unwind/cpu/path.h"

// The members of `struct cpu` that are the same for both.
#define X86_TRAITS                                                                                \
	.link = NO_REGISTER, .perf_pc = 8, .perf_sp = 7, .perf_fp = 6, .record_ends_frame = true, \
	.reports_writes = true, .shortest_call = 2, .longest_call = 7

size_t x86_64_skim(struct bytes code, size_t size, bool *has_branched);
// `columns` has the DWARF number for each register as instructions encode it.
struct transfer x86_run(struct path *path, struct cursor *code, const uint8_t *columns);
