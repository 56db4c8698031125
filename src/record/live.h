// Running programs as one more input.
#pragma once

#include <unspool/live.h>

#include "model/input.h"

// Starts sampling. `notifier` has to outlive the input.
struct unspool_error *live_open(const struct unspool_live_opts *options,
				const struct notifier *notifier, struct input **out) MUST_CHECK;
bool input_is_live(const struct input *input);
// Makes these the live_environment(), if the recording takes dumps of processes that are yet to
// exec and no sampler has set one. Returns whether it did.
bool live_offer_environment(struct input *input, const char *const *variables);
// Says that no output is waiting for the samples, so sparse ones may come later, for fewer
// wake-ups.
void live_allow_delay(const struct input *input);
// Safe on any thread, and in a signal handler.
void live_stop(const struct input *input);
// The variables that the recorded program has to get, or NULL.
const char *const *live_environment(const struct input *input);
