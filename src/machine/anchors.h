// Maps that give only an anchor, as FreeBSD's do, turned into mappings by way of the file itself.
//
// A file that is at hand gets a mapping for each segment, with the file's own offsets. One that is
// not reaches from its anchor to whatever is mapped next, and its offsets count from the anchor.
#pragma once

#include "machine/system.h"

// Applies an EVENT_MAP or an EVENT_UNMAP that has an anchor to `space`. False if memory ran out.
bool anchors_apply(struct system *system, struct kernel *kernel, struct space *space,
		   const struct event *event) MUST_CHECK;
