// The labels that all samples of a live recording get.
#pragma once

#include "model/input.h"

// Gives the input each KEY=VALUE of `pairs`, which ends with NULL, and then its host's name.
struct unspool_error *labels_add(struct input *input, const char *const *pairs) MUST_CHECK;
