// Completes stacks that the dump size cut short, from earlier whole stacks of the same thread.
//
// A frame is known by its thread, stack pointer and return address. A cut stack is completed if its
// outermost frames are known, and only one chain of callers has ever been seen above them.
#pragma once

#include "engine/pipeline.h"

// NULL if memory ran out.
struct stitcher *stitcher_new(void);
// Accepts NULL.
void stitcher_free(struct stitcher *stitcher);

// Takes unwound batches in time order, and changes their stacks. False if memory ran out.
bool stitch_batch(struct stitcher *stitcher, struct batch *batch) MUST_CHECK;
