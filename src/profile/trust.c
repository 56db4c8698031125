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

struct trust trust_of_input(const struct input *input)
{
	struct trust trust = {
		.lost = input->lost,
		.is_damaged = input->damage.places,
		.blind_spot = input->blind_spots.count ? input->blind_spots.at[0] : NULL,
	};
	vec_for_each(event_type, &input->event_types) {
		trust.samples = saturating_add(trust.samples, event_type->samples);
		throttling_add(&trust.throttling, &event_type->throttling);
	}
	trust.damaged_samples = samples_in_damage(input, trust.samples);
	return trust;
}

void trust_add(struct trust *sum, const struct trust *more)
{
	sum->samples = saturating_add(sum->samples, more->samples);
	sum->lost = saturating_add(sum->lost, more->lost);
	throttling_add(&sum->throttling, &more->throttling);
	sum->is_damaged |= more->is_damaged;
	sum->damaged_samples += more->damaged_samples;
	sum->blind_spot = sum->blind_spot ? sum->blind_spot : more->blind_spot;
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
