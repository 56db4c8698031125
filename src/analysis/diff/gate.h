// The verdict of `diff --fail-above`. It allows for what the recordings lack: a verdict stands only
// if it would be the same wherever the missing samples had fallen.
#pragma once

#include "analysis/diff/diff.h"

// Whether a change is past the limit, which is a percentage, as far as the recordings show.
bool gate_is_regression(const struct diff *diff, double limit, const struct change *change);
// Whether the mean of several runs is past it, though their spread could explain that.
bool gate_is_suspect(const struct diff *diff, double limit, const struct change *change);

// Fails with UNSPOOL_ERROR_INCONCLUSIVE, and names the cause, if what the recordings lack could
// hide a regression, or could explain all those that they show.
struct unspool_error *gate_check_evidence(const struct diff *diff, double limit) MUST_CHECK;
