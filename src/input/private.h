// Telling what may be passed on from what may hold a secret.
#pragma once

#include "input/input.h"

// The part of a fact that holds no secret, or NULL. It lives as long as the input.
const char *public_part_of_fact(struct input *input, const char *key, const char *value);
