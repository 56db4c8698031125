// Memory that is not what its map says: a file's code that was copied to huge pages, a file's
// zero-filled variables, and generated code that a child inherits.
#pragma once

#include "machine/module/module.h"
#include "machine/space.h"

// Puts the mapping that a user's map event made into its process's space. False if memory ran out.
bool placement_map(struct space_pool *pool, struct space *space, const struct event *event,
		   struct mapping mapping) MUST_CHECK;

// Gives a new process's copy of its parent's space generated code of its own. False if memory ran
// out.
bool placement_fork(struct space_pool *pool, struct space *space, struct kernel *kernel,
		    const struct event *event) MUST_CHECK;

// The binary whose variables include a user address, and the offset there; NULL if the mapping at
// the address says all that we know. For any thread.
struct module *placement_of_data(struct space space, uint64_t address, uint64_t *offset);
