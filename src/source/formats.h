// The formats that input_open() tries.
#pragma once

#include "model/input.h"

extern const struct input_format perf_format, packed_format, sysprof_format, pmclog_format,
	folded_format;
