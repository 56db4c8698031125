// The options that name a trace outside perf.data, which every command that reads a recording
// takes.
#pragma once

#include "cli/cli.h"

extern const struct cli_option trace_file_options[];

// Exits if some of the options are given without a trace.
bool names_trace_files(const struct arguments *arguments);
// Operands from `first` on are wrong usage.
struct unspool_error *open_trace_files(const struct arguments *arguments, size_t first,
				       struct unspool_recording **out);
