// Moves what unwinding and naming read of an ELF file into memory, so that the file itself can be
// deleted or written over.
#pragma once

#include "binary/elf/elf.h"

// Returns the number of bytes copied, or 0 if that would be more than `limit` or failed. Then the
// file stays mapped. No other thread may use `elf` yet. `fd` is of its file. Large sections of
// data read as zeros afterwards, unless `keeps_data` is set.
uint64_t elf_copy_to_memory(struct elf *elf, int fd, uint64_t limit, bool keeps_data);
