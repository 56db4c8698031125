// Telling what may be passed on from what may hold a secret.
#pragma once

#include "model/input.h"

// The part of a fact that holds no secret, or NULL. It lives as long as the input.
const char *public_part_of_fact(struct input *input, const char *key, const char *value);

// This is for a reader that knows better. `public_value` has to live as long as the input.
void input_set_public_value(struct input *input, const char *key, const char *public_value);

// Adds the fact "command". Each of `words` ends with a NUL, so a word may have spaces in it.
void input_add_command(struct input *input, struct bytes words);

// Whether a process that runs `program`, which is a path, can have the command name `comm`.
bool program_has_comm(const char *program, const char *comm);
