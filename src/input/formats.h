// The formats that input_open() tries.
#pragma once

#include "input/input.h"

extern const struct input_format packed_format __attribute__((weak));
extern const struct input_format perf_format;
extern const struct input_format sysprof_format __attribute__((weak));
extern const struct input_format pmclog_format __attribute__((weak));
extern const struct input_format folded_format __attribute__((weak));
