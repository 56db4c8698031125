// Turns samples of any weights into samples of one weight, for a reader that only counts them.
//
// A sample is repeated or left out, and what is left over of its weight passes to the next sample
// of its aggregate. So each aggregate's count is within one of its exact share.
#pragma once

#include "sink/export/tracks.h"

struct resampler {
	uint64_t unit;	   // the weight of each new sample; 0 if no sample has any
	bool is_even;	   // Every sample stays, once.
	uint64_t *carried; // by aggregate; always below `unit`
};

// False if memory ran out.
bool resampler_start(struct resampler *resampler, const struct tracks *tracks,
		     size_t aggregate_count);
void resampler_free(struct resampler *resampler);
// How many new samples stand for this one. Ask once for each.
uint64_t resampler_copies(struct resampler *resampler, const struct timed_sample *sample);
