// What the fuzz targets share.
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The path of a file that holds these bytes until the next call.
const char *fuzz_file(const uint8_t *data, size_t size);
// A folder in which that file is each of two segments.
const char *fuzz_segments(void);
// Where outputs go.
FILE *fuzz_sink(void);
// Reads a string to its end, as an output would. Accepts NULL.
void fuzz_show(const char *string);
// A root with no files in it, so that what an input names is never found.
#define FUZZ_SYSROOT "/dev/null"

struct runtime_process;
// Detaches a made-up process from its runtime, and frees it with its input.
void fuzz_end_process(struct runtime_process *process);

// An error is a fine result, if it says something. Returns whether there was none.
bool fuzz_went_well(struct unspool_error *error);
