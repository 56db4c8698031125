// Puts finished segments on the disk for good. A busy disk can take seconds over that, so a thread
// of its own waits for it.
#pragma once

#include "base/error.h"
#include "base/pool.h"

// A zeroed one is idle.
struct syncer {
	struct job job;
	struct pool *pool;
	int file, folder; // These are its own descriptors, while it is busy.
	int failure;
	bool is_busy;
};

// Starts on a file and on its name in the folder. It has to be idle.
struct unspool_error *syncer_start(struct syncer *syncer, int file, int folder) MUST_CHECK;
// Waits until it is idle, and gives the errno value of what it did last.
int syncer_finish(struct syncer *syncer);
void syncer_free(struct syncer *syncer);
