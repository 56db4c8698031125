#include "profile/trust.h"

#include <math.h>

// What was not read is taken to have held as many samples to the byte as the rest.
static double samples_in_damage(const struct input *input, uint64_t samples)
{
	const struct damage *damage = &input->damage;
	double skipped = (double)damage->skipped_bytes;
	double read = (double)(damage->of_bytes ? damage->of_bytes
						: MAX(input->bytes_done, input->bytes_total));
	if (damage->is_unmeasured || (skipped && (!samples || !read)))
		return INFINITY;
	return skipped ? (double)samples * skipped / read : 0;
}

void trust_add_input(struct trust *trust, const struct input *input)
{
	uint64_t samples = 0;
	vec_for_each(event_type, &input->event_types) {
		samples = saturating_add(samples, event_type->samples);
		throttling_add(&trust->throttling, &event_type->throttling);
	}
	trust->samples = saturating_add(trust->samples, samples);
	trust->lost = saturating_add(trust->lost, input->lost);
	trust->is_damaged |= input->damage.places > 0;
	trust->damaged_samples += samples_in_damage(input, samples);
	if (!trust->blind_spot && input->blind_spots.count)
		trust->blind_spot = input->blind_spots.at[0];
}

struct trust trust_of_profile(const struct profile *profile)
{
	struct trust trust = { 0 };
	vec_for_each(input, &profile->inputs)
		trust_add_input(&trust, *input);
	return trust;
}

double trust_percent(const struct trust *trust, double missing)
{
	if (!isfinite(missing))
		return NAN;
	return missing ? 100 * missing / ((double)trust->samples + missing) : 0;
}

const char *modes_text(unsigned modes)
{
	return !modes			 ? NULL
	       : modes == SAMPLED_USER	 ? "user only"
	       : modes == SAMPLED_KERNEL ? "kernel only"
					 : "user and kernel";
}
