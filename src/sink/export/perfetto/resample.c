#include "sink/export/perfetto/resample.h"

// There are about as many new samples as old ones at most, or this many if that is more.
#define MIN_BUDGET 10000

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;
		a = b;
		b = rest;
	}
	return a;
}

// A divisor of all weights keeps the shares exact, and is taken if the budget allows.
static void choose_unit(struct resampler *resampler, const struct tracks *tracks)
{
	uint64_t divisor = 0, lightest = UINT64_MAX, heaviest = 0;
	double total = 0, count = 0;
	vec_for_each(track, tracks) {
		for (size_t i = 0; i < track->sample_count; i++) {
			uint64_t weight = track->samples[i].weight;
			divisor = greatest_common_divisor(weight, divisor);
			lightest = MIN(lightest, weight);
			heaviest = MAX(heaviest, weight);
			total += (double)weight;
			count++;
		}
	}
	double least = total / MAX(count, MIN_BUDGET);
	resampler->is_even = lightest >= heaviest;
	resampler->unit = least <= (double)divisor    ? divisor
			  : least >= (double)heaviest ? heaviest
						      : (uint64_t)least + 1;
}

bool resampler_start(struct resampler *resampler, const struct tracks *tracks,
		     size_t aggregate_count)
{
	choose_unit(resampler, tracks);
	if (resampler->is_even)
		return true;
	resampler->carried = NEW_ARRAY(uint64_t, aggregate_count);
	// Rows start with scattered remainders, or all the light ones would be rounded down to
	// nothing.
	for (size_t i = 0; resampler->carried && i < aggregate_count; i++)
		resampler->carried[i] =
			stable_hash_mix(stable_hash_u64(i + 1), i) % resampler->unit;
	return resampler->carried;
}

void resampler_free(struct resampler *resampler)
{
	free(resampler->carried);
}

uint64_t resampler_copies(struct resampler *resampler, const struct timed_sample *sample)
{
	if (resampler->is_even)
		return 1;
	uint64_t unit = resampler->unit, *carried = &resampler->carried[sample->aggregate];
	uint64_t rest = sample->weight % unit, room = unit - *carried;
	*carried = rest >= room ? rest - room : *carried + rest;
	return sample->weight / unit + (rest >= room);
}
