#include "sink/diff/diff.h"

#include <math.h>

#include "analysis/diff/gate.h"

#define USUAL_DRIFT_PERCENT 10
#define MAX_NAMED_REGRESSIONS 5

bool diff_is_regression(const struct diff *diff, const struct unspool_diff_opts *options,
			const struct change *change)
{
	return options->flags & UNSPOOL_DIFF_HAS_LIMIT &&
	       gate_is_regression(diff, options->fail_above, change);
}

struct number_text diff_change_text(const struct diff *diff, const struct change *change)
{
	struct number_text result = { "" };
	double percent = change_percent(change, &diff->comparison);
	if (!change->costs[BEFORE].weight || !change->costs[AFTER].weight)
		return change->costs[AFTER].weight    ? (struct number_text){ "new" }
		       : change->costs[BEFORE].weight ? (struct number_text){ "gone" }
						      : result;
	if (percent >= 999.95)
		snprintf(result.text, sizeof result.text, "%.3gx", percent / 100 + 1);
	else
		snprintf(result.text, sizeof result.text, "%+.1f%%", percent);
	return result;
}

struct number_text diff_cost_text(const struct diff *diff, const struct change *change,
				  enum side side)
{
	uint64_t weight = change->costs[side].weight;
	struct decimal amount = { weight, diff->sides[side].exponent };
	if (!diff->comparison.is_of_shares)
		return weight ? amount_text(amount, diff_event_type(diff, side)->unit)
			      : (struct number_text){ "0" };
	struct number_text result;
	snprintf(result.text, sizeof result.text, "%.2f%%",
		 percent_of(weight, diff->whole.costs[side].weight));
	return result;
}

static void name_regression(const struct diff *diff, const char *name, const char *measure,
			    const struct change *change)
{
	notify_warning(diff->notifier, "regression in %s: %s %s to %s (%s)", name, measure,
		       diff_cost_text(diff, change, BEFORE).text,
		       diff_cost_text(diff, change, AFTER).text,
		       diff_change_text(diff, change).text);
}

// Names the first few, so that a log says what failed wherever the output went.
static uint64_t count_regressions(const struct diff *diff, const struct unspool_diff_opts *options)
{
	uint64_t count = diff_is_regression(diff, options, &diff->whole);
	if (count)
		name_regression(diff, "the whole program", "total", &diff->whole);
	vec_for_each(function, &diff->functions) {
		bool is_own = diff_is_regression(diff, options, &function->self);
		if (!is_own && !diff_is_regression(diff, options, &function->total))
			continue;
		if (count++ < MAX_NAMED_REGRESSIONS)
			name_regression(diff, function->name, is_own ? "self" : "total",
					is_own ? &function->self : &function->total);
	}
	return count;
}

struct unspool_error *diff_check_options(const struct unspool_diff_opts *options)
{
	if (options->flags & UNSPOOL_OUTPUT_JSON && options->flags & UNSPOOL_DIFF_SVG)
		return error_new(UNSPOOL_ERROR_USAGE, "choose one of JSON and SVG");
	const double percentages[] = { options->min_percent, options->fail_above, options->drift };
	for (size_t i = 0; i < ARRAY_SIZE(percentages); i++)
		if (!isfinite(percentages[i]) || percentages[i] < 0)
			return error_new(UNSPOOL_ERROR_USAGE, "a percentage has to be 0 or more");
	return NULL;
}

struct unspool_error *diff_write(const struct profile *before, const struct profile *after,
				 const struct unspool_diff_opts *options,
				 const struct notifier *notifier, struct text *out,
				 uint64_t *regressions)
{
	double drift =
		options->flags & UNSPOOL_DIFF_HAS_DRIFT ? options->drift : USUAL_DRIFT_PERCENT;
	CLEANUP(diff_free)
	struct diff diff = {
		.sides = { { before }, { after } },
		.comparison = { .is_of_shares = options->flags & UNSPOOL_DIFF_SHARES,
				.drift = drift / 100 },
		.min_percent = options->min_percent,
		.notifier = notifier,
	};
	TRY(diff_build(&diff));
	*regressions = count_regressions(&diff, options);
	if (options->flags & UNSPOOL_DIFF_SVG)
		TRY(diff_write_svg(&diff, options, out));
	else if (options->flags & UNSPOOL_OUTPUT_JSON)
		diff_write_json(&diff, options, out);
	else
		diff_write_table(&diff, options, out);
	struct unspool_error *doubt = options->flags & UNSPOOL_DIFF_HAS_LIMIT
					      ? gate_check_evidence(&diff, options->fail_above)
					      : NULL;
	if (doubt) // It matters more than a reader that went away.
		unspool_error_free(text_flush(out));
	return doubt;
}
