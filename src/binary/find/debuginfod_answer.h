// Judges what a debuginfod server answered, which libdebuginfod does not.
#pragma once

#include "binary/find/debuginfod.h"

// What is wrong with a downloaded file, as the end of a sentence about it; NULL if nothing is.
const char *download_fault(const struct elf *elf, const struct build_id *id,
			   enum download_kind kind);

// The part of libdebuginfod's verbose log of a failed request that says how a server failed. It is
// empty if every server said that it lacks the file.
struct bytes download_failure(const char *log);
