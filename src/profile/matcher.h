// What --focus, --ignore and --hide make of each frame. The matcher names frames by itself, so that
// a profile never holds those that were filtered out.
#pragma once

#include "model/patterns.h"
#include "profile/names.h"

struct frame_match {
	uint8_t kinds;	  // Some name of the frame matches these `enum pattern_kind`.
	bool is_hidden;	  // All of its names are.
	bool is_doubtful; // It stands for functions that are not known, and might have matched.
	bool is_folded;
	uint64_t symbol_offset; // Its function starts here.
	// If only some of its names are hidden, this says which, innermost first.
	uint16_t name_count;
	const bool *hidden_names;
};

// Set the first two and the style and detail of `names`, and zero the rest.
struct frame_matcher {
	const struct patterns *patterns;
	const struct modules *modules;
	struct stacks seen;		 // It has only frames.
	VEC(struct frame_match) matches; // These have the same numbers.
	struct arena arena;

	// These are of the frames that are new since the names were last forgotten.
	struct stacks named;
	struct names names;
	VEC(uint8_t) kinds_by_string;
};

// Gives the number that the frame's match has after the next update; NONE if memory ran out.
uint32_t matcher_add(struct frame_matcher *matcher, const struct frame *frame);
// Matches the frames that are new. False if memory ran out, or the read was cancelled.
bool matcher_update(struct frame_matcher *matcher, struct pool *pool) MUST_CHECK;
// A zeroed match is of a frame that was never added, or of a NULL matcher.
struct frame_match matcher_find(const struct frame_matcher *matcher,
				const struct stack_frame *frame);
// Takes the hidden names out of what was just looked up for the frame.
void frame_match_hide(const struct frame_match *match, struct symbolized *symbolized);

// Names point into binaries, so this has to come when any is let go. The matches stay.
void matcher_forget_names(struct frame_matcher *matcher);
// Frees all that it holds. It can then be used again.
void matcher_clear(struct frame_matcher *matcher);
