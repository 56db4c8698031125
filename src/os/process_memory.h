// The memory of another process, which goes on running. Reading it takes the right to trace that
// process. Whatever is read is untrusted, and may have changed by the next read.
#pragma once

#include "base/util.h"

// The descriptor stands for the program that the process runs now. Once that has ended or been
// replaced, reads fail, and so never come from another program that has the same pid. Returns 0 or
// an errno value.
int process_memory_open(int32_t pid, int *fd) MUST_CHECK;
// Returns false unless all of it could be read.
bool process_memory_read(int fd, uint64_t address, void *to, size_t size) MUST_CHECK;
