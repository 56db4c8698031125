// What `record --push` and `export --push` share.
#pragma once

#include "cli/cli.h"

// Reads the headers from the environment, and takes them out of it so that no command inherits
// them. The caller frees `headers`. Exits if their file cannot be read.
struct unspool_push_opts push_options(const struct arguments *arguments);
