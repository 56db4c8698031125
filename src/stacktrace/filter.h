// Copies a Sysprof capture as it arrives, with a sample in place of each stack dump.
#pragma once

#include <unspool/stacktrace.h>

#include "base/error.h"

struct unspool_error *stacktrace_filter(const struct unspool_open_opts *files,
					const struct unspool_stacktrace_opts *options) MUST_CHECK;
