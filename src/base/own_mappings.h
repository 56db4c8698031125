// The address ranges at which the library has mapped files, so that a SIGBUS handler can tell them
// from those of the program around it. This is the library's only global state.
#pragma once

#include "base/cursor.h"

struct own_mapping;

// NULL if memory ran out.
struct own_mapping *own_mapping_add(struct bytes range);
// Call it before the range is unmapped. Accepts NULL.
void own_mapping_remove(struct own_mapping *mapping);
// The end of the range that holds `address`, or 0 if none does. Async-signal-safe.
uintptr_t own_mapping_end(uintptr_t address);
