// From the places that `perf script` prints to frames in the input's name table.
//
// An address there is an offset in a file or an address in memory, depending on perf's version and
// options, and the text does not say which. So the frames have names and no addresses.
#pragma once

#include "base/text.h"
#include "model/input.h"
#include "source/perf_script/place.h"

// A zeroed one is empty.
struct script_frames {
	struct strings module_keys, frame_keys; // These are numbered as the modules and `frames`.
	VEC(struct resolved_frame) frames;
	struct text key;
};

bool script_place_is_in_kernel(const struct script_place *place);
// Gives the innermost frame of a stack under `root`, which may be NULL; NULL if memory ran out.
// There has to be a place, and the innermost comes first.
const struct resolved_frame *script_stack(struct script_frames *frames, struct input *input,
					  const struct script_place *places, size_t count,
					  const struct resolved_frame *root, struct arena *arena);
void script_frames_free(struct script_frames *frames);
