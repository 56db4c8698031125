// The options that act on an input as it is opened: new names for events, and the IBS filters.
#pragma once

#include <unspool/recording.h>

#include "model/input.h"

struct unspool_error *input_apply_options(struct input *input,
					  const struct unspool_open_opts *options) MUST_CHECK;
