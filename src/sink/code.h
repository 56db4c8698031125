// Where a profile's frames are, as the formats that name binaries and addresses want it.
#pragma once

#include "machine/module/linked.h"
#include "profile/profile.h"

static inline struct module *module_of_frame(const struct profile *profile, uint32_t frame)
{
	return profile_module(profile, profile->stacks.frames.at[frame].module);
}

// A location whose function is a marker, such as "[truncated]", has no code.
static inline bool is_marker_frame(const struct profile *profile, uint32_t frame)
{
	return profile->stacks.frames.at[frame].module == MODULE_ID_MARKER;
}

// A marker has none, and neither has a frame that came as a bare name.
static inline bool frame_has_address(const struct profile *profile, uint32_t frame)
{
	return !is_marker_frame(profile, frame) &&
	       !(profile->stacks.frames.at[frame].flags & FRAME_SYMBOLIC);
}

// An offset within the frame's instruction, which for a caller is the call.
static inline uint64_t frame_code_offset(const struct profile *profile, uint32_t frame)
{
	const struct stack_frame *place = &profile->stacks.frames.at[frame];
	return place->flags & FRAME_SYMBOLIC ? 0 : place->offset - (place->flags & FRAME_RETURN);
}

// The same as an offset in the frame's file; false if it has none, or that is not known.
static inline bool frame_file_offset(const struct profile *profile, uint32_t frame,
				     uint64_t *offset)
{
	return frame_has_address(profile, frame) &&
	       module_file_offset(module_of_frame(profile, frame),
				  frame_code_offset(profile, frame), offset);
}

// What objdump would call the offset; the offset itself if the file is not at hand.
static inline uint64_t linked_address_of(struct module *module, uint64_t offset)
{
	return module_linked_address(module, offset).address;
}
