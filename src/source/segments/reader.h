// A folder of segments as one recording.
#pragma once

#include "model/input.h"
#include "model/wall_time.h"

// Leaves `*out` NULL unless `path` is a folder that has segments. Of those, it reads the ones that
// may have samples in `range`. `notifier` has to outlive the input.
struct unspool_error *segments_open(const char *path, const struct wall_range *range,
				    const struct notifier *notifier, struct input **out) MUST_CHECK;
