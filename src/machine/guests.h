// The guests that the options describe. A host's recording need not have their maps.
#pragma once

#include "machine/system.h"

// Reads the files that the options name.
struct unspool_error *guests_read_options(struct modules *modules) MUST_CHECK;
// Gives each such guest a machine, with a kernel and its modules. False if memory ran out.
bool guests_add(struct system *system) MUST_CHECK;
