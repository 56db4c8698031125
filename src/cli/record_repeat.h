// `record --repeat`: the same command again and again, with a file for each run.
#pragma once

#include "cli/cli.h"

// Records one run to a file that is not there yet, and gives the exit status.
typedef int run_recorder(const struct arguments *arguments, const char *path);

// Stops at the first run that fails or is interrupted, and gives its status. Exits on wrong usage.
int record_repeatedly(const struct arguments *arguments, const char *path, run_recorder *record);
