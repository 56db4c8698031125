// A sample on its way into a profile, as the sinks that stream get it.
#pragma once

#include "profile/profile.h"
#include "unwind/unwind.h"

struct observed_sample {
	const struct input *input;
	const struct event *event; // It has the weight that was recorded.
	struct aggregate_key key;
	uint64_t count, weight; // These are what the profile got.
	// The innermost comes first, and the marker of `end` follows them, uncounted. Frame N is
	// the frame of the Nth node up from the key's stack.
	const struct frame *frames;
	size_t frame_count;
	enum stack_end end;
	const struct stack_request *request; // It has the address spaces as they were.
};

// The stack pointers of a sample and of its outermost frame. Each is 0 if it is unknown.
struct stack_span {
	uint64_t start, reached;
};

static inline struct stack_span stack_span_of(const struct observed_sample *observed)
{
	const struct sample *sample = &observed->event->sample;
	if (sample->resolved || !sample->register_mask)
		return sample->detail ? (struct stack_span){ sample->detail->stack_start,
							     sample->detail->stack_reached }
				      : (struct stack_span){ 0 };
	uint64_t start = sample_user_sp(sample, observed->input->origin.arch);
	return (struct stack_span){
		start, start + observed->frames[observed->frame_count - 1].stack_offset
	};
}
