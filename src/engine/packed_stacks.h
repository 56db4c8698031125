// The stacks of a packed recording, which are finished and so need no unwinding.
#pragma once

#include "profile/profile.h"
#include "source/packed/contents.h"

struct packed_stacks {
	const struct packed_contents *contents;
	struct frame frames[]; // the file's, with the profile's modules and without addresses
};

// Adds the file's modules to `modules`. The caller frees the result; NULL if memory ran out.
struct packed_stacks *packed_stacks_new(const struct packed_contents *contents,
					struct modules *modules, struct kernel *kernel);

// These two stand in for unwind_sample() and unwind_data_address(), on any thread.
enum stack_end packed_stack_of(const struct packed_stacks *stacks, const struct sample *sample,
			       uint32_t stack, struct frame_list *frames);
struct frame packed_data_of(const struct packed_stacks *stacks, const struct sample *sample,
			    uint32_t detail);

// The stack pointers of a sample that was unwound, now or when it was packed.
struct stack_span {
	uint64_t start;	  // the sample's own; in a packed one, rounded down to a KiB or unknown
	uint64_t reached; // its outermost frame's
};

struct stack_span stack_span_of(const struct observed_sample *sample);

// The word that a packed file has for a marker.
const char *packed_marker_word(unsigned marker);
